"""The numbers users hold: `Fx` and `FxArray`."""

# Whichever module is asked for, numpy must find the stand-ins that this one registers.
import fxsvd.numbers.dispatch  # noqa: F401
