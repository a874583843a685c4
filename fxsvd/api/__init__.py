"""The public functions: argument checks, batches and result types."""
