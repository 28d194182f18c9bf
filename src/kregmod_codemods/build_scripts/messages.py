"""The messages of build-scripts."""

from kregmod.plugin import Message

SCRIPT_UNPATCHABLE = Message(
    "script-unpatchable",
    "refusal",
    "A script depends on the old spelling in a way that cannot be widened safely.",
    "Make that code work before and after the migration, and mark its line `# kregmod: skip`.",
    'name = line.split("BuildKernelCreateInfo<")[1]',
    'name = line.split("BuildKernelCreateInfo<")[1].removeprefix("class ")  # kregmod: skip',
)
