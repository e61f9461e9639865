"""Finds secrets in text, and masks them before the text is sent or stored."""

from agents.secrets.masking import PROSE, MaskedWorkspace, Masker, mask, mask_change
from agents.secrets.scan import find
from agents.secrets.secret import MASK, Secret

__all__ = ["MASK", "PROSE", "MaskedWorkspace", "Masker", "Secret", "find", "mask", "mask_change"]
