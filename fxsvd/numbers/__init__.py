"""The numbers users hold: `Fx` and `FxArray`."""
