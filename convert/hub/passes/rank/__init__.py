"""Rewriting of tensors above a target's rank limit ("wide" ones), so that only tensors within it are computed."""
