"""The frozen rules of `fx1`. Every constant in this folder sets bits, so none may change."""
