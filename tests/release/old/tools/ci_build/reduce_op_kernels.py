"""Usage: reduce_op_kernels.py FOLDER OPERATOR...

Writes copies of the provider files into FOLDER, with the entries of all other operators commented out.
"""

import sys
from pathlib import Path

import op_registration_utils as reader


class Reducer(reader.RegistrationProcessor):
    def __init__(self, wanted):
        self.wanted = wanted
        self.output = []

    def process_registration(self, lines, domain, operator, start_version, end_version=None, type=None):
        if operator in self.wanted:
            self.output += lines
            return
        print("disabled", domain, operator, start_version, type or "")
        self.output += [f"// {line}" for line in lines]
        if lines[-1].rstrip().endswith("};"):
            self.output.append("};\n")

    def process_other_line(self, line):
        self.output.append(line)


def main(folder, *operators):
    for name in reader.get_kernel_registration_files(include_cuda=True):
        reducer = Reducer(operators)
        reader.process_kernel_registration_file(name, reducer)
        copy = Path(folder, Path(name).relative_to(reader.ROOT))
        copy.parent.mkdir(parents=True, exist_ok=True)
        copy.write_text("".join(reducer.output), encoding="latin-1")


if __name__ == "__main__":
    main(*sys.argv[1:])
