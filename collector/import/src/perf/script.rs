//! The samples as `perf script` prints them, with or without call chains.

use super::data_source::DataSource;
use super::meaning::Meaning;
use super::printed::{Printed, PrintedPlaces};
use super::ptwrite::Ptwrites;
use super::script_line::{Body, LEAST_CODE_ADDRESS, Lead};
use super::script_line::{bare_lead, body, frame, is_comment, lead, mapping, next_column};
use super::tasks::Tasks;
use crate::profile::{EventId, MAX_DEPTH, Moment, Observation, Profile, UNKNOWN_MODULE};
use crate::text::{Line, Lines, MAX_TITLE_LINES, hex};
use crate::{Format, Head, Input, Reader, Result, Rows};
use memlens_rows::{AccessKind, Fault, RuntimeAddress, SiteId, Stat};

pub static FORMAT: Format = Format {
    name: "perf-script",
    title: "the text of `perf script`",
    detect,
    reader: Reader::Alone(read),
};

const ANY_SAMPLE: &str = "samples";

fn detect(head: &Head<'_>) -> bool {
    let lines: Vec<_> =
        head.lines().filter(|line| !is_comment(line)).take(MAX_TITLE_LINES).collect();
    let is_sample = |(number, line): (usize, &&str)| {
        let Some((lead, rest)) = lead(line) else { return line.contains("|LCK ") };
        let is_place =
            |place: Printed<'_>| !place.module.is_empty() || place.ip >= LEAST_CODE_ADDRESS;
        let has_chain = || lines.get(number + 1).and_then(|next| frame(next)).is_some_and(is_place);
        let has_place = || body(rest, false).and_then(|body| body.place).is_some_and(is_place);
        let is_known =
            lead.event.is_some_and(|name| name == "ptwrite" || Meaning::of(name) != Meaning::Other);
        let is_timed = lead.at.time_ns.is_some();
        is_timed && rest.trim_start().starts_with("PERF_RECORD_")
            || (is_timed || is_known || lead.at.thread.is_some()) && (has_place() || has_chain())
    };
    !head.is_json() && (lines.iter().enumerate().any(is_sample) || is_bare(head))
}

/// With neither times nor events, only the columns tell, so every line must fit.
fn is_bare(head: &Head<'_>) -> bool {
    let lines = head.text.lines().filter(|line| !line.trim().is_empty() && !is_comment(line));
    let lines: Vec<_> = lines.take(MAX_TITLE_LINES).collect();
    let is_frame = |line: &str| line.starts_with('\t') && frame(line).is_some();
    let fits = |(number, line): (usize, &&str)| {
        let has_chain = lines.get(number + 1).is_none_or(|next| is_frame(next));
        is_frame(line) || line.contains(' ') && bare_lead(line, has_chain).is_some()
    };
    lines.len() > 1 && lines.iter().enumerate().all(fits)
}

#[derive(Default)]
struct Script {
    profile: Profile,
    places: PrintedPlaces,
    /// From `--show-mmap-events`.
    tasks: Tasks,
    ptwrites: Ptwrites,
    /// The last event's name, meaning and id.
    event: (String, Meaning, Option<EventId>),
    /// A sample whose call chain follows, and its frames so far.
    pending: Option<(Moment, u64, Observation)>,
    frames: Vec<SiteId>,
    /// The last sample was left out, and so is its call chain.
    is_skipping: bool,
    has_leads: bool,
    inlined: Option<u64>,
    last_site: Option<SiteId>,
}

fn read(input: &mut Input, rows: &mut Rows<'_>) -> Result<()> {
    let profile = Profile::new(rows.options.binary.as_deref());
    let mut script = Script { profile, ptwrites: Ptwrites::beside(input), ..Script::default() };
    let mut lines = Lines::open(input)?;
    // A line with no symbol ends either in the instruction's address or before a call chain.
    let mut held: Option<(String, u64)> = None;
    while let Some(line) = lines.read()? {
        let may_be_frame = held.as_ref().is_some_and(|held| lead(&held.0).is_some())
            || script.pending.is_some()
            || script.is_skipping;
        let is_frame = line.text.starts_with('\t')
            || may_be_frame && line.text.starts_with("        ") && lead(line.text).is_none();
        if let Some((text, number)) = held.take() {
            script.line(Line { text: &text, number, is_ended: true, ..line }, is_frame, rows)?;
        }
        let is_complete = line.text.trim_ascii_end().ends_with(')');
        if !line.is_ended && !is_complete && script.places.has_modules() {
            line.reject(rows, "");
        } else if is_frame && (script.pending.is_some() || script.is_skipping) {
            script.frame(line, rows)?;
        } else if is_complete && line.text.starts_with(' ') {
            // perf aligns the command to the right only if no call chain follows.
            script.line(line, false, rows)?;
        } else {
            held = Some((line.text.into(), line.number));
        }
    }
    if let Some((text, number)) = held {
        let last = Line { text: &text, number, is_ended: true, file: &lines.name };
        script.line(last, false, rows)?;
    }
    script.end_chain(rows)?;
    drop((script.places, script.tasks));
    script.ptwrites.finish(script.profile, input, rows)
}

impl Script {
    fn line(&mut self, line: Line<'_>, has_chain: bool, rows: &mut Rows<'_>) -> Result<()> {
        let parsed = lead(line.text);
        if parsed.is_none()
            && bare_lead(line.text, false).is_none()
            && self.source_line(line.text, rows)?
        {
            return Ok(());
        }
        self.end_chain(rows)?;
        let text = line.text.trim_ascii();
        if text.is_empty() || is_comment(text) {
            return Ok(());
        }
        // Among lines with times or events, one without is damaged.
        self.has_leads |= parsed.is_some();
        let bare = (!self.has_leads).then(|| bare_lead(line.text, has_chain)).flatten();
        let is_bare = bare.is_some();
        let (lead, rest) = parsed.or(bare).unwrap_or((Lead::default(), line.text));
        if lead.event.is_none() && rest.trim_ascii_start().starts_with("PERF_RECORD_")
            || lead.event.is_some_and(|name| name.starts_with("PERF_RECORD_"))
        {
            let Some(notice) = mapping(line.text) else { return Ok(()) };
            return self.tasks.add_mapping(&notice, &mut self.profile.code);
        }
        if let Some(row) = self.profile.new_thread(lead.at).filter(|_| !lead.command.is_empty()) {
            row.name = Some(lead.command.chars().take(64).collect());
            row.process = row.name.clone().filter(|_| row.pid == row.thread);
        }
        if lead.event == Some("ptwrite") {
            return self.ptwrite(line, lead.at, rest, rows);
        }
        // The sample that a piece of the trace came with.
        if self.ptwrites.has_writes() || lead.event.is_some_and(|name| name.contains("aux-sample"))
        {
            self.ptwrites.note_sample(lead.period, rows);
            self.ptwrites.end_piece(rows)?;
            if self.ptwrites.has_writes() {
                self.is_skipping = true;
                return Ok(());
            }
        }
        let is_sample = |body: &Body<'_>| match lead.event {
            Some(name) => {
                has_chain
                    || body.place.is_some()
                    || rest.trim_ascii().is_empty()
                    || is_tracepoint(name)
            }
            None => {
                (is_bare || lead.at.time_ns.is_some() || body.source.is_some())
                    && (has_chain || body.place.is_some())
            }
        };
        let tracepoint = lead.event.filter(|name| is_tracepoint(name)).map(|_| Body::default());
        let Some(body) = tracepoint.or_else(|| body(rest, has_chain)).filter(is_sample) else {
            line.reject(rows, "this is no sample");
            return Ok(());
        };
        let Some(observation) = self.observe(lead.event.unwrap_or(ANY_SAMPLE), &body, rows) else {
            self.is_skipping = true;
            return Ok(());
        };
        rows.count(Stat::SamplesWithoutPeriod, lead.period.is_none().into());
        let weight = lead.period.unwrap_or(1);
        // Without its period, a tick of the clock is only a count.
        let observation = match (observation, lead.period) {
            (Observation::Time, None) => Observation::Event(self.event_id(), None),
            (Observation::Cycles(event, access), None) => Observation::Event(event, access),
            (observation, _) => observation,
        };
        if has_chain {
            self.pending = Some((lead.at, weight, observation));
            return Ok(());
        }
        let site = self.site(lead.at, body.place.unwrap_or_default(), rows)?;
        self.profile.sample(lead.at, (site, None), weight, observation, rows)
    }

    fn event_id(&mut self) -> EventId {
        *self.event.2.get_or_insert_with(|| self.profile.event(&self.event.0))
    }

    /// `None` for a sample that says nothing.
    fn observe(
        &mut self,
        event: &str,
        body: &Body<'_>,
        rows: &mut Rows<'_>,
    ) -> Option<Observation> {
        if self.event.0 != event {
            self.event = (event.into(), Meaning::of(event), None);
        }
        let meaning = self.event.1;
        match meaning {
            Meaning::Clock => return Some(Observation::Time),
            Meaning::Fault { major } => {
                let fault =
                    Fault { addr: body.addr.map(RuntimeAddress), major, ..Fault::default() };
                return Some(Observation::Fault(self.event_id(), fault));
            }
            _ => {}
        }
        let source = DataSource(body.source.unwrap_or(0));
        let kind = meaning.kind(source.kind()).or_else(|| {
            body.addr.filter(|&addr| addr != 0)?;
            rows.count(Stat::SamplesTakenForLoads, 1);
            Some(AccessKind::Load)
        });
        let access = kind.map(|kind| source.access(kind, body.addr, body.weight));
        match access.filter(|_| event == ANY_SAMPLE) {
            Some(access) => Some(Observation::Access(access)),
            None => meaning.observation(access, body.source.is_some(), || self.event_id(), rows),
        }
    }

    fn site(&mut self, at: Moment, place: Printed<'_>, rows: &mut Rows<'_>) -> Result<SiteId> {
        let code = &mut self.profile.code;
        let pid = at.pid.or(at.thread);
        let is_mapped =
            place.symbol.starts_with("[unknown]") && self.tasks.file_at(pid, place.ip).is_some();
        let site = if is_mapped {
            self.tasks.site(pid, place.ip, code)?
        } else {
            self.places.site(place, code, rows)?
        };
        self.last_site = Some(site);
        Ok(site)
    }

    fn frame(&mut self, line: Line<'_>, rows: &mut Rows<'_>) -> Result<()> {
        match frame(line.text) {
            Some(_) if self.is_skipping || self.frames.len() > MAX_DEPTH + 1 => {}
            Some(mut place) => {
                // An inlined frame has no module. It gives way to the function that it was inlined
                // into, which usually follows with the same address.
                let inlined = (place.module == "inlined").then_some(place.ip);
                if std::mem::replace(&mut self.inlined, inlined) == Some(place.ip) {
                    self.frames.pop();
                }
                place.module = inlined.map_or(place.module, |_| UNKNOWN_MODULE);
                place.is_return = !self.frames.is_empty();
                let site = self.site(Moment::default(), place, rows)?;
                self.frames.push(site);
            }
            None if line.text.trim_ascii().is_empty() => self.end_chain(rows)?,
            None => line.reject(rows, "this is no frame of a call chain"),
        }
        Ok(())
    }

    fn end_chain(&mut self, rows: &mut Rows<'_>) -> Result<()> {
        (self.is_skipping, self.inlined) = (false, None);
        let Some((at, weight, observation)) = self.pending.take() else { return Ok(()) };
        if self.frames.is_empty() {
            let unknown = self.site(at, Printed::default(), rows)?;
            self.frames.push(unknown);
        }
        let place = (self.frames[0], Some(&self.frames[1..]));
        let outcome = self.profile.sample(at, place, weight, observation, rows);
        self.frames.clear();
        outcome
    }

    /// `  file.c:12`, as `-F +srcline` puts under an address. Returns whether it is such a line.
    fn source_line(&mut self, text: &str, rows: &mut Rows<'_>) -> Result<bool> {
        let place = text.strip_prefix("  ").filter(|place| !place.starts_with(' '));
        let Some((place, site)) = place.zip(self.last_site) else { return Ok(false) };
        let place = place.trim_end().trim_end_matches(" (inlined)");
        let line = place.rsplit_once(':').and_then(|(file, line)| Some((file, line.parse().ok()?)));
        if let Some((file, line)) =
            line.filter(|_| self.profile.code.entry(site).spot.line.is_none())
        {
            self.profile.code.keep_text(file.len())?;
            self.profile.code.entry(site).spot.line = Some((rows.text(file), line));
        }
        // Without a line, it is `module[address]` or `symbol+offset`.
        Ok(line.is_some() || !place.contains(' '))
    }

    /// ` IP: 1 payload: 0x2621 !&      559dabab98dc [unknown] (/a.out)`. A payload that could be
    /// text is repeated as such, padded to a fixed width.
    fn ptwrite(
        &mut self,
        line: Line<'_>,
        at: Moment,
        rest: &str,
        rows: &mut Rows<'_>,
    ) -> Result<()> {
        let fields = rest.split_once("payload: ").and_then(|(_, rest)| {
            Some((hex(rest.split(' ').next()?)?, body(next_column(rest)?, false)?.place?))
        });
        let Some((payload, place)) = fields else {
            line.reject(rows, "a ptwrite needs its payload and its instruction's address");
            return Ok(());
        };
        if self.profile.has_streamed {
            rows.count(Stat::PtwritesBesideSamples, 1);
            return Ok(());
        }
        let site = self.site(at, place, rows)?;
        self.ptwrites.write(site, payload, at, &mut self.profile, rows)
    }
}

/// `sched:sched_switch`, as opposed to `cycles:upp`.
fn is_tracepoint(event: &str) -> bool {
    let is_word = |word: &str| word.bytes().all(|b| b == b'_' || b.is_ascii_alphanumeric());
    event.split_once(':').is_some_and(|(group, name)| {
        is_word(group) && is_word(name) && !name.bytes().all(|b| b"ukhIGHpPSDWebR".contains(&b))
    })
}
