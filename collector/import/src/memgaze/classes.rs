//! `.binanlys`: `ip class displacement scale [skipped [offset name]]` for each instrumented access.

use super::row::{decimal, fields, has_prefix, mostly};
use crate::text::{Lines, hex};
use crate::{BadRow, Head, Input, Result, Rows};
use memlens_rows::LoadClass;
use rustc_hash::FxHashMap;

const MAX_ROWS: usize = 4 << 20;

#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct Class {
    pub class: LoadClass,
    pub displacement: i64,
    pub scale: u64,
    pub skipped: u32,
    pub function: Option<Box<str>>,
}

#[derive(Default)]
pub struct Classes(pub FxHashMap<u64, Class>);

pub fn detect(head: &Head<'_>) -> bool {
    mostly(head, |line| {
        let displacement = line.split_ascii_whitespace().nth(2);
        displacement.is_some_and(has_prefix)
            && parse(line).is_ok_and(|row| row.1.class != LoadClass::Unknown && row.1.scale <= 8)
    })
}

fn parse(line: &str) -> Result<(u64, Class), BadRow> {
    let mut words = fields(line);
    let not_hex = |what| BadRow::other(format!("the {what} is not hexadecimal"));
    let ip = words.next().and_then(hex).ok_or_else(|| not_hex("instruction address"))?;
    let class = match words.next().filter(|&word| word == b"-1" || decimal(word).is_some()) {
        Some(b"0") => LoadClass::Constant,
        Some(b"1") => LoadClass::Strided,
        Some(b"2") => LoadClass::Indirect,
        Some(b"90") => LoadClass::Store,
        Some(_) => LoadClass::Unknown,
        None => return Err(BadRow::other("the class is not a number")),
    };
    let displacement = words.next().and_then(hex).ok_or_else(|| not_hex("displacement"))?;
    let displacement = i64::from(displacement as i32);
    let scale = words.next().and_then(hex).ok_or_else(|| not_hex("scale"))?;
    let skipped = words.next().map_or(Some(0), |word| u32::try_from(hex(word)?).ok());
    let skipped = skipped.ok_or_else(|| not_hex("count of skipped loads"))?;
    // A name may hold spaces and commas, so it is all the rest.
    let rest = (0..6).try_fold(line, |rest, _| Some(rest.trim_start().split_once([' ', '\t'])?.1));
    let function = rest.map(str::trim).filter(|name| !name.is_empty()).map(Box::from);
    Ok((ip, Class { class, displacement, scale, skipped, function }))
}

impl Classes {
    pub fn read(input: &mut Input, rows: &mut Rows<'_>) -> Result<Self> {
        let (mut lines, mut classes) = (Lines::open(input)?, Self::default());
        while let Some(line) = lines.read()? {
            if line.text.starts_with('#') || fields(line.text).next().is_none() {
                continue;
            }
            if classes.0.len() >= MAX_ROWS {
                return Err(line.error(format!("more than {MAX_ROWS} instructions are classed")));
            }
            match parse(line.text) {
                Ok((ip, class)) => _ = classes.0.entry(ip).or_insert(class),
                Err(cause) => line.reject(rows, cause),
            }
        }
        Ok(classes)
    }
}
