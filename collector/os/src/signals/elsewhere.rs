//! Beyond Linux, every signal keeps its usual effect.

pub const INTERRUPT: i32 = 0;
pub const TERMINATE: i32 = 0;
pub const FILE_TOO_LARGE: i32 = 0;

pub struct Caught;

impl Caught {
    pub fn new(_: &[i32]) -> Self {
        Self
    }

    pub fn even_if_ignored(_: &[i32]) -> Self {
        Self
    }

    pub fn take(&self) -> bool {
        false
    }
}

pub fn exit_when_out_of_memory(_: &'static str) {}
