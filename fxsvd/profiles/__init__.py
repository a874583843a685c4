"""The profiles. Each is a set of rules that fixes every bit of a result, in its own folder."""
