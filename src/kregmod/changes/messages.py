"""The messages of `changes`."""

from kregmod.messages import Message

NOT_COMPARED = Message(
    "not-compared",
    "refusal",
    "Code that may register kernels is not understood, so the list may lack some. A note if it has not changed.",
    "Compare it by eye, or leave the file out with `--exclude`.",
    "std::vector<BuildKernelCreateInfoFn> kernels = {",
    "static constexpr BuildKernelCreateInfoFn kernels[] = {",
)
CHANGES_MESSAGES = (NOT_COMPARED,)
