//! The words for the data that a line touches, and for what becomes of the data that it allocates.

use super::{bytes, count, duration, file_name, percent};
use itertools::Itertools;
use memlens_rows::names::{short_name, short_type};
use memlens_rows::{Allocation, DataUse, DataUser, Detail, Expression, Object, ObjectKind};

/// The percentage of a line's accesses from which an object is named without its share.
const NEARLY_ALL: u8 = 95;

/// A line for the objects, one for the variables, and two for an allocation.
pub fn data_lines(detail: &Detail, total_cost_ns: u64) -> Vec<String> {
    let mut lines = Vec::new();
    if !detail.data.is_empty() {
        let shared = |DataUse { object, percent }: &DataUse| match percent {
            NEARLY_ALL.. => object_text(object),
            _ => format!("{} ({percent} %)", object_text(object)),
        };
        lines.push(format!("Data: {}", detail.data.iter().map(shared).join("; ")));
    }
    if !detail.expressions.is_empty() {
        let texts = detail.expressions.iter().map(expression_text).join("; ");
        lines.push(format!("Accesses {texts}"));
    }
    lines.extend(detail.allocation.iter().flat_map(|it| allocation_lines(it, total_cost_ns)));
    lines
}

pub fn allocation_lines(allocation: &Allocation, total_cost_ns: u64) -> Vec<String> {
    let users = Vec::from_iter(allocation.users.iter().map(user_text));
    let users = (!users.is_empty()).then(|| format!("Used by {}", users.join("; ")));
    [allocation_text(allocation, total_cost_ns)].into_iter().chain(users).collect()
}

fn place(file: &Option<String>, line: Option<u32>) -> Option<String> {
    Some(format!("{}:{}", file_name(file.as_ref()?), line?))
}

fn size(total: u64, blocks: u64) -> String {
    match blocks {
        ..=1 => bytes(total),
        _ => format!("{} in {} blocks", bytes(total), count(blocks)),
    }
}

/// `256 MiB allocated at kernels.c:99 (Node *nodes)`
pub fn object_text(object: &Object) -> String {
    let Object { name, type_name, .. } = object;
    let amount = object.bytes.map(|total| size(total, object.blocks.unwrap_or(1)));
    let place = place(&object.file, object.line);
    let parts = match object.kind {
        ObjectKind::Heap | ObjectKind::Mmap if object.blocks.is_some() => {
            let verb = if object.kind == ObjectKind::Heap { "allocated" } else { "mapped" };
            let amount = amount.unwrap_or_else(|| "memory".into());
            let text = match (place, type_name) {
                (Some(place), Some(of)) => {
                    format!("{amount} {verb} at {place} ({name}: {})", short_type(of))
                }
                (Some(place), None) => {
                    format!("{amount} {verb} at {place} (in {})", short_name(name))
                }
                (None, _) => format!("{amount} {verb} in {}", short_name(name)),
            };
            let caller = object.caller.as_ref().map(|caller| format!(", called from {caller}"));
            return text + &caller.unwrap_or_default();
        }
        ObjectKind::Global => {
            let typed =
                type_name.as_ref().map(|of| format!(": {}", short_type(of))).unwrap_or_default();
            [Some(format!("global {name}{typed}")), amount, place.map(|at| format!("from {at}"))]
        }
        ObjectKind::File => {
            [Some(format!("file {name}")), amount, place.map(|at| format!("mapped at {at}"))]
        }
        _ => [Some(name.clone()), None, None],
    };
    parts.into_iter().flatten().join(", ")
}

/// `node->next: Node *, field next of Node (8 B at offset 0 of 64 B)`
fn expression_text(Expression { text, type_name, field }: &Expression) -> String {
    let type_name = short_type(type_name);
    let Some(field) = field else { return format!("{text}: {type_name}") };
    let own = field.bytes.map(|own| format!("{} ", bytes(own))).unwrap_or_default();
    let whole = field.of_bytes.map(|whole| format!(" of {}", bytes(whole))).unwrap_or_default();
    let (name, of, offset) = (&field.name, short_type(&field.of), field.offset);
    format!("{text}: {type_name}, field {name} of {of} ({own}at offset {offset}{whole})")
}

fn allocation_text(allocation: &Allocation, total_cost_ns: u64) -> String {
    let mut parts = vec![format!("Allocates {}", size(allocation.bytes, allocation.blocks))];
    parts.push(match allocation.cost_ns {
        None => "its data's cost is unknown: too few samples".into(),
        Some(0) => "its data has no measurable cost".into(),
        Some(cost) => {
            let share = percent(cost, total_cost_ns.max(cost));
            format!("its data costs {}, {share} of memory cost", duration(cost))
        }
    });
    parts.extend(
        (allocation.fault_ns > 0)
            .then(|| format!("its page faults take {}", duration(allocation.fault_ns))),
    );
    if let Some((loads, stores)) = allocation.loads.zip(allocation.stores) {
        parts.push(format!("about {} loads and {} stores", count(loads), count(stores)));
    }
    parts.join(" · ")
}

/// `list.c:88 in chase`
pub(super) fn user_name(user: &DataUser) -> String {
    match (place(&user.file, user.line), user.function.as_deref().map(short_name)) {
        (Some(place), Some(function)) => format!("{place} in {function}"),
        (place, function) => place.or(function).unwrap_or_else(|| "unnamed code".into()),
    }
}

fn user_text(user: &DataUser) -> String {
    let who = user_name(user);
    let verb = if user.stores > user.loads { "writes" } else { "reads" };
    match user.cost_ns {
        0 => format!("{who} ({verb})"),
        cost => format!("{who} ({verb}, {})", duration(cost)),
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use memlens_rows::Field;

    #[test]
    fn a_line_names_its_data_and_an_allocation_its_users() {
        let object = Object {
            kind: ObjectKind::Heap,
            name: "nodes".into(),
            type_name: Some("Node *".into()),
            file: Some("/src/list.c".into()),
            line: Some(99),
            bytes: Some(256 << 20),
            blocks: Some(1),
            ..Object::default()
        };
        let (name, of) = ("next".into(), "Node".into());
        let field = Field { name, offset: 0, bytes: Some(8), of, of_bytes: Some(64) };
        let user = DataUser {
            file: object.file.clone(),
            line: Some(88),
            function: Some("chase".into()),
            loads: 9,
            cost_ns: 500,
            ..DataUser::default()
        };
        let detail = Detail {
            data: vec![DataUse { object, percent: 100 }],
            expressions: vec![Expression {
                text: "node->next".into(),
                type_name: "Node *".into(),
                field: Some(field),
            }],
            allocation: Some(Box::new(Allocation {
                bytes: 128,
                blocks: 2,
                cost_ns: Some(500),
                users: vec![user],
                ..Allocation::default()
            })),
            ..Detail::default()
        };
        assert_eq!(
            data_lines(&detail, 1000),
            [
                "Data: 256 MiB allocated at list.c:99 (nodes: Node *)",
                "Accesses node->next: Node *, field next of Node (8 B at offset 0 of 64 B)",
                "Allocates 128 B in 2 blocks · its data costs 500 ns, 50 % of memory cost",
                "Used by list.c:88 in chase (reads, 500 ns)",
            ]
        );
    }
}
