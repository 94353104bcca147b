//! The operation samples of the AMD IBS Toolkit, as `ibs_decoder` or `ibs_run_and_annotate` write.

use super::ibs::Operation;
use super::places::FIXED_CODE_END;
use crate::profile::{Address, Moment, Observation, Profile, Spot, UNKNOWN_MODULE, add};
use crate::text::{Column, Csv, Header, Record, hex, integer};
use crate::{BadRow, Format, Input, Reader, Result, Rows};
use memlens_rows::{Basis, Level, SiteId, Stat};
use rustc_hash::FxHashMap;

const REQUIRED: &[&str] = &["IbsOpRip", "IbsLdOp", "IbsStOp"];

pub static FORMAT: Format = Format {
    name: "ibs",
    title: "AMD IBS Toolkit op samples (CSV)",
    detect: |head| head.has_columns(REQUIRED),
    reader: Reader::Alone(read),
};

macro_rules! columns {
    ($($field:ident: $($name:literal)|+,)*) => {
        struct Columns { $($field: Column<'static>),* }

        impl Columns {
            fn of(header: &Header) -> Self {
                Self { $($field: header.any_column(&[$($name),+])),* }
            }
        }
    };
}

columns! {
    cpu: "CPU_Number",
    thread: "TID",
    pid: "PID",
    ip: "IbsOpRip",
    ip_is_invalid: "IbsRipInvalid",
    period: "IbsOpMaxCnt[26:0]" | "IbsOpMaxCnt[19:0]" | "IbsOpMaxCnt",
    loads: "IbsLdOp",
    stores: "IbsStOp",
    is_prefetch: "IbsSwPf",
    addr_is_valid: "IbsDcLinAddrValid",
    addr: "IbsDcLinAd",
    width: "IbsOpMemWidth",
    is_uncached: "IbsDcUcMemAcc",
    is_locked: "IbsDcLockedOp",
    missed_l1: "IbsDcMiss",
    missed_l2: "IbsL2Miss",
    joined_a_miss: "DcMissNoMabAlloc" | "IbsDcMabHit",
    missed_tlb: "IbsDcL2TlbMiss",
    miss_cycles: "IbsDcMissLat",
    source: "DataSrc" | "NbIbsReqSrc",
    node: "RmtNode" | "NbIbsReqDstNode",
    line: "Source_Line",
    offset: "Binary_Offset",
    instruction: "Instruction",
}

struct Row {
    at: Moment,
    ip: u64,
    period: Option<u64>,
    operation: Operation,
}

fn read(input: &mut Input, rows: &mut Rows<'_>) -> Result<()> {
    let mut csv = Csv::open(input, REQUIRED)?;
    let columns = Columns::of(&csv.header);
    let mut profile = Profile::new(rows.options.binary.as_deref());
    let mut sites: FxHashMap<u64, SiteId> = FxHashMap::default();
    csv.each_record(rows, |record, rows| {
        let Some(Row { at, ip, period, operation }) = columns.parse(record)? else {
            rows.count(Stat::SamplesOfOtherOperations, 1);
            return Ok(());
        };
        let Some(access) = operation.access() else { return Ok(()) };
        let site = match sites.get(&ip) {
            Some(&site) => site,
            None => *sites.entry(ip).or_insert(columns.site(record, ip, &mut profile, rows)?),
        };
        rows.count(Stat::SamplesWithoutPeriod, period.is_none().into());
        let weight = period.unwrap_or(1);
        let (entry, is_listed) = (profile.code.entry(site), access.addr.is_some());
        entry.is_site = true;
        if !operation.is_prefetch {
            // A listed sample counts itself, as the one kind that it is listed under.
            add(&mut entry.loads, if operation.loads && !is_listed { weight } else { 0 });
            let is_counted = is_listed && !operation.loads;
            add(&mut entry.stores, if operation.stores && !is_counted { weight } else { 0 });
        }
        profile.new_thread(at);
        if is_listed {
            profile.sample(at, (site, None), weight, Observation::Access(access), rows)?;
        } else {
            rows.count(Stat::OperationsWithoutAddress, 1);
        }
        Ok(())
    })?;
    profile.finish(Basis::Hardware, rows)
}

impl Columns {
    /// `None` for an operation that touches no memory, as most do.
    fn parse(&self, record: &Record<'_>) -> Result<Option<Row>, BadRow> {
        let truth = |text: &str| match text {
            "0" | "0.0" | "FALSE" | "False" | "false" => Some(false),
            "1" | "1.0" | "TRUE" | "True" | "true" => Some(true),
            _ => None,
        };
        let flag = |column| record.optional(column, truth);
        let number = |column| record.optional(column, |text| u32::try_from(integer(text)?).ok());
        record.require_whole()?;
        let (loads, stores) =
            (record.required(self.loads, truth)?, record.required(self.stores, truth)?);
        let ip = match flag(self.ip_is_invalid)? {
            Some(true) => 0,
            _ => record.required(self.ip, hex)?,
        };
        if !loads && !stores {
            return Ok(None);
        }
        // The toolkit knows widths up to 16 bytes, and prints the code of a larger one.
        let width = |text: &str| match text.strip_prefix("Reserved-") {
            Some(code) => code.parse().ok().map(Operation::size_of),
            None => Some(u32::try_from(integer(text)?).ok().filter(|&bytes| bytes > 0)),
        };
        let operation = Operation {
            loads,
            stores,
            is_prefetch: flag(self.is_prefetch)? == Some(true),
            addr: match flag(self.addr_is_valid)? {
                Some(false) => None,
                _ => record.optional(self.addr, hex)?,
            },
            size: record.optional(self.width, width)?.flatten(),
            is_uncached: flag(self.is_uncached)? == Some(true),
            is_locked: flag(self.is_locked)?,
            missed_l1: flag(self.missed_l1)?,
            missed_l2: flag(self.missed_l2)?,
            joined_a_miss: flag(self.joined_a_miss)? == Some(true),
            missed_tlb: flag(self.missed_tlb)?,
            miss_cycles: number(self.miss_cycles)?.unwrap_or(0),
            source: match &*record.text(self.source).to_ascii_lowercase() {
                "local_l3" | "other_core_cache" | "local_node" => Some(Level::L3),
                "dram" => Some(Level::Dram),
                "remote_node" | "reserved-4" => Some(Level::RemoteCache),
                "other" => Some(Level::Uncached),
                _ => None,
            },
            is_remote: record.text(self.node).eq_ignore_ascii_case("other_node"),
        };
        // The file has the processor's tick count but not its rate, so times are unknown.
        let (pid, thread, cpu) = (number(self.pid)?, number(self.thread)?, number(self.cpu)?);
        let at = Moment { pid, thread, cpu, time_ns: None };
        let period = number(self.period)?.filter(|&period| period > 0).map(u64::from);
        Ok(Some(Row { at, ip, period, operation }))
    }

    /// The file names no modules. A line that the annotator found lacks its function, and a symbol
    /// is only the nearest exported one.
    fn site(
        &self,
        record: &Record<'_>,
        ip: u64,
        profile: &mut Profile,
        rows: &mut Rows<'_>,
    ) -> Result<SiteId> {
        let offset = hex(&*record.text(self.offset));
        let is_program = offset.map_or(ip < FIXED_CODE_END, |offset| offset == ip) && ip != 0;
        let program = rows.options.binary.as_ref().filter(|_| is_program);
        let module = program.map_or(UNKNOWN_MODULE.into(), |path| path.to_string_lossy());
        let mut spot = Spot { module: profile.code.module(&module)?, ip, ..Spot::default() };
        spot.address = if program.is_some() { Address::Linked } else { Address::Unknown };
        let place = record.text(self.line);
        let place = place.split(" (discriminator").next().unwrap_or_default();
        if let Some((_, symbol)) = place.strip_suffix('>').and_then(|rest| rest.split_once(" <")) {
            spot.function = symbol.split(['+', '@']).next().map(|name| rows.text(name));
        } else if let Some((file, line)) = place.rsplit_once(':') {
            spot.line = line.parse().ok().map(|line| (rows.text(file), line));
        }
        let (site, instruction) = (profile.code.site(spot)?, record.text(self.instruction));
        profile.code.keep_text(place.len() + instruction.len())?;
        profile.code.entry(site).instruction = instruction.into();
        Ok(site)
    }
}
