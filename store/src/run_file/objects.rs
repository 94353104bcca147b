//! Reads objects and calling contexts back.

use super::read::{wide, word};
use super::{Filter, RunFile};
use crate::Result;
use memlens_rows::*;

impl RunFile {
    pub fn objects(&self) -> Result<Vec<(Object, ObjectMeasures)>> {
        let query = "SELECT id, kind, name, type, file, line, function, caller, bytes, blocks,
                         largest_bytes, loads, stores, footprint_bytes, cost_ns, samples,
                         peak_bytes, end_bytes, read_bytes, written_bytes
                     FROM stored.objects LEFT JOIN stored.object_measures ON object = id ORDER BY id";
        self.select(query, |row| {
            let id = ObjectId(row.get(0)?);
            let object = Object {
                id,
                kind: word(row, 1)?.unwrap_or_default(),
                name: row.get(2)?,
                type_name: row.get(3)?,
                file: row.get(4)?,
                line: row.get(5)?,
                function: row.get(6)?,
                caller: row.get(7)?,
                bytes: wide(row, 8)?,
                blocks: wide(row, 9)?,
                largest_bytes: wide(row, 10)?,
                usage: HeapUsage {
                    peak_bytes: wide(row, 16)?,
                    end_bytes: wide(row, 17)?,
                    read_bytes: wide(row, 18)?,
                    written_bytes: wide(row, 19)?,
                },
                wrappers: Vec::new(),
            };
            let measures = ObjectMeasures {
                object: id,
                loads: wide(row, 11)?,
                stores: wide(row, 12)?,
                footprint_bytes: wide(row, 13)?,
                cost_ns: wide(row, 14)?,
                samples: wide(row, 15)?.unwrap_or_default(),
            };
            Ok((object, measures))
        })
    }

    /// In order of id, so parents come before their children.
    pub fn contexts(&self) -> Result<Vec<(Context, ContextMeasures)>> {
        let query = "SELECT id, parent, function, module, file, line, loads, stores,
                         footprint_bytes, time_ns, cost_ns, self_cost_ns, samples
                     FROM stored.contexts LEFT JOIN stored.context_measures ON context = id ORDER BY id";
        self.select(query, |row| {
            let id = ContextId(row.get(0)?);
            let context = Context {
                id,
                parent: row.get::<_, Option<u32>>(1)?.map(ContextId),
                function: row.get(2)?,
                module: row.get::<_, Option<u32>>(3)?.map(ModuleId),
                file: row.get(4)?,
                line: row.get(5)?,
            };
            let measures = ContextMeasures {
                context: id,
                loads: wide(row, 6)?.unwrap_or_default(),
                stores: wide(row, 7)?.unwrap_or_default(),
                footprint_bytes: wide(row, 8)?,
                time_ns: wide(row, 9)?,
                cost_ns: wide(row, 10)?,
                self_cost_ns: wide(row, 11)?,
                samples: wide(row, 12)?.unwrap_or_default(),
            };
            Ok((context, measures))
        })
    }

    pub fn context_spans(&self) -> Result<Vec<ContextSpan>> {
        self.select("SELECT burst, seq, context FROM stored.context_spans ORDER BY ALL", |row| {
            Ok(ContextSpan {
                burst: row.get(0)?,
                first: row.get(1)?,
                context: ContextId(row.get(2)?),
            })
        })
    }

    /// The shares of the bursts that lie inside the filter.
    pub fn burst_shares(&self, filter: &Filter) -> Result<Vec<BurstShare>> {
        let query = "SELECT burst, object, context, s.loads, s.stores, s.time_ns, s.cost_ns,
                         s.samples, b.pid, b.thread, b.time_ns
                     FROM stored.burst_shares s JOIN stored.bursts b ON b.id = s.burst";
        let shares = self.select(query, |row| {
            let time = wide(row, 10)?;
            let is_inside = filter.has_thread(row.get(8)?, row.get(9)?) && filter.has_time(time);
            let share = BurstShare {
                burst: row.get(0)?,
                object: row.get::<_, Option<u32>>(1)?.map(ObjectId),
                context: row.get::<_, Option<u32>>(2)?.map(ContextId),
                loads: row.get(3)?,
                stores: row.get(4)?,
                time_ns: row.get(5)?,
                cost_ns: row.get(6)?,
                samples: row.get(7)?,
            };
            Ok(is_inside.then_some(share))
        })?;
        Ok(shares.into_iter().flatten().collect())
    }
}
