//! A guest's instructions, as text that `llvm-mca` takes.

use std::path::Path;

use crate::Result;
use crate::tools::{llvm, output_of};
use crate::trace::Block;

/// Stands for every address in an instruction. The model follows no branch.
pub(crate) const LABEL: &str = "target";

/// LLVM has no costs for these on some cores. On one thread they are rare.
const ATOMICS: [&str; 9] = ["cas", "ldadd", "ldclr", "ldeor", "ldset", "stadd", "stclr", "stset", "swp"];

/// Each list is in the order of its addresses.
pub(crate) struct Listing {
    instructions: Vec<(u64, String)>,
    functions: Vec<(u64, String)>,
}

impl Listing {
    pub(crate) fn of(program: &Path) -> Result<Self> {
        let options = ["--disassemble", "--disassemble-zeroes", "--demangle", "--no-show-raw-insn"];
        Ok(Self::parse(&output_of(llvm("llvm-objdump")?.args(options).arg(program))?))
    }

    pub(crate) fn parse(text: &str) -> Self {
        let (mut instructions, mut functions) = (Vec::<(u64, String)>::new(), Vec::new());
        let address = |digits: &str| u64::from_str_radix(digits.trim(), 16).ok();
        for line in text.lines() {
            if let Some((start, name)) = line.strip_suffix(">:").and_then(|line| line.split_once(" <"))
                && let Some(start) = address(start)
            {
                functions.push((start, name.to_owned()));
            } else if let Some((start, instruction)) = line.split_once(':')
                && let Some(start) = address(start)
            {
                match instructions.last_mut() {
                    // x86's prefix gets a line of its own, and qemu counts the two as one.
                    Some((_, last)) if last == "lock" => *last = for_assembler(instruction),
                    _ => instructions.push((start, for_assembler(instruction))),
                }
            }
        }
        instructions.sort_by_key(|(address, _)| *address);
        functions.sort_by_key(|(address, _)| *address);
        Self { instructions, functions }
    }

    /// None for code outside the program's file, such as the kernel's own for reading a clock.
    pub(crate) fn instructions(&self, block: Block) -> Option<impl Iterator<Item = &str>> {
        let first = self.instructions.binary_search_by_key(&block.address, |(address, _)| *address).ok()?;
        Some(self.instructions.get(first..first + block.length)?.iter().map(|(_, text)| text.as_str()))
    }

    pub(crate) fn function(&self, block: Block) -> &str {
        let after = self.functions.partition_point(|(start, _)| *start <= block.address);
        after.checked_sub(1).map_or("unknown", |index| &self.functions[index].1)
    }
}

fn for_assembler(instruction: &str) -> String {
    if ATOMICS.iter().any(|mnemonic| instruction.trim_start().starts_with(mnemonic)) {
        return "nop".into();
    }
    let code = [" // ", " # "].iter().fold(instruction, |code, comment| code.split(comment).next().unwrap_or(code));
    let address = code.split_once(" <").and_then(|(before, _)| before.rfind("0x"));
    let code = address.map_or_else(|| code.to_owned(), |at| format!("{}{LABEL}", &code[..at]));
    code.split_whitespace().collect::<Vec<_>>().join(" ")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn addresses_become_a_label_and_comments_go() {
        let listing = Listing::parse(concat!(
            "guest:\tfile format elf64-littleaarch64\n\n",
            "0000000000400100 <kernels::one::<Q4_0>>:\n",
            "  400100:      \tmov\tw8, #0x10              // =16\n",
            "  400104:      \ttbz\tw0, #0x3, 0x400100 <kernels::one::<Q4_0>+0x10>\n",
            "0000000000400108 <other>:\n",
            "  400108:      \tlock\n",
            "  400109:      \tincq\t0x20(%rip)  # 0x400130 <counter>\n",
            "  400110:      \tjne\t0x400108 <other>\n",
        ));
        let block = Block { address: 0x40_0100, length: 4 };
        let text: Vec<_> = listing.instructions(block).unwrap().collect();
        assert_eq!(text, ["mov w8, #0x10", "tbz w0, #0x3, target", "incq 0x20(%rip)", "jne target"]);
        assert_eq!(listing.function(block), "kernels::one::<Q4_0>");
        assert_eq!(listing.function(Block { address: 0x40_0110, length: 1 }), "other");
        assert!(listing.instructions(Block { address: 0x40_0102, length: 1 }).is_none());
        assert!(listing.instructions(Block { length: 5, ..block }).is_none());
    }
}
