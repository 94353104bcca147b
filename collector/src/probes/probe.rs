//! A place in a file that is watched, and what it means when the program gets there.

use super::argument::Argument;
use crate::timeline::Meaning;

#[derive(Debug, Clone)]
pub struct Probe {
    /// Of the instruction, in the file.
    pub offset: u64,
    pub semaphore: Option<Semaphore>,
    pub arguments: [Argument; 3],
    pub meaning: Meaning,
}

/// A 16-bit counter. The program skips the probe while it is zero.
#[derive(Debug, Clone, Copy)]
pub struct Semaphore {
    pub offset: u64,
    /// Added to the probe's address, with wrapping, gives the counter's.
    #[cfg_attr(
        not(target_arch = "x86_64"),
        expect(dead_code, reason = "only the tracer reads it")
    )]
    pub distance: u64,
}

/// A named function.
#[derive(Debug, Clone)]
pub struct Function {
    pub entry: Probe,
    pub exits: Exits,
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Exits {
    /// The offsets of its return instructions, and of those of the functions that it jumps to.
    Returns(Vec<u64>),
    /// It may end by jumping to code that is not known, which returns for it.
    TailCall,
}

impl Probe {
    /// Which of its arguments points to a string.
    pub fn text_argument(&self) -> Option<usize> {
        self.arguments.iter().position(|argument| argument.is_text != 0)
    }
}

impl Function {
    /// The probe for the function's end, at `offset`.
    pub fn exit(&self, offset: u64) -> Probe {
        let meaning = match self.entry.meaning.clone() {
            Meaning::Enter(kind, name) => Meaning::Leave(kind, name),
            other => other,
        };
        Probe { offset, meaning, ..self.entry.clone() }
    }
}
