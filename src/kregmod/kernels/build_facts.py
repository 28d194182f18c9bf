"""What ONNX Runtime's CMake files see to, wherever they compile a file."""

from __future__ import annotations

from kregmod.cpp.preprocessor import Guards


def granted_by_folder(path: str) -> Guards:
    """Contrib and training sources are compiled only where these hold, so no entry repeats them."""
    folders = path.split("/")[:-1]
    if "training_ops" in folders:
        return ("!defined(DISABLE_CONTRIB_OPS)", "defined(ENABLE_TRAINING_OPS)")
    if "contrib_ops" in folders:
        return ("!defined(DISABLE_CONTRIB_OPS)",)
    return ()
