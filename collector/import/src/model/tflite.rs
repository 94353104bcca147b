//! TFLite, after LiteRT's `schema.fbs`. A field's number is its place in that schema's table.

use super::flatbuffer::{FlatBuffer, Table};
use super::{MAX_DIMENSIONS, Model, ModelError, ModelFormat, Operator, Result, Subgraph};
use super::{arena, elements, excerpt};
use memlens_rows::{Storage, Tensor};

/// By builtin code.
const OPERATORS: &str = include_str!("tflite_operators.txt");
const CUSTOM: u32 = 32;
/// By code: the name and the bits of an element, or 0 if those vary.
#[rustfmt::skip]
const TYPES: [(&str, u64); 23] = [
    ("FLOAT32", 32), ("FLOAT16", 16), ("INT32", 32), ("UINT8", 8), ("INT64", 64), ("STRING", 0),
    ("BOOL", 8), ("INT16", 16), ("COMPLEX64", 64), ("INT8", 8), ("FLOAT64", 64),
    ("COMPLEX128", 128), ("UINT64", 64), ("RESOURCE", 0), ("VARIANT", 0), ("UINT32", 32),
    ("UINT16", 16), ("INT4", 4), ("BFLOAT16", 16), ("INT2", 2), ("UINT4", 4),
    ("FLOAT8_E4M3FN", 8), ("FLOAT8_E5M2", 8),
];
const BLOCKWISE: u8 = 2;

/// The offset and the size of each buffer that has data.
type Buffers = [Option<(u64, u64)>];

pub fn parse(source: &super::ModelBytes) -> Result<Model> {
    let buffer = FlatBuffer::new(source);
    let root = buffer.root()?;
    let kinds = root.tables(1)?.iter().map(kind).collect::<Result<Vec<_>>>()?;
    let buffers = root.tables(4)?.iter().map(place).collect::<Result<Vec<_>>>()?;
    let tables = root.tables(2)?;
    let subgraph = |table| subgraph(table, &kinds, &buffers, tables.len());
    let mut subgraphs = tables.iter().map(subgraph).collect::<Result<Vec<_>>>()?;
    for signature in root.tables(7)? {
        if let Some(subgraph) = subgraphs.get_mut(signature.u32(4)? as usize) {
            subgraph.signature = signature.text(2)?;
        }
    }

    let all_bytes = buffers.iter().flatten().fold(0u64, |sum, place| sum.saturating_add(place.1));
    let mut metadata = vec![("version".to_owned(), root.u32(0)?.to_string())];
    metadata.extend(root.text(3)?.map(|text| ("description".into(), excerpt(&text))));
    metadata.push(("buffers".into(), buffers.len().to_string()));
    metadata.push(("buffer_bytes".into(), all_bytes.to_string()));
    for entry in root.tables(6)? {
        let name = entry.text(0)?.unwrap_or_default();
        if let Some(&Some((offset, size))) = buffers.get(entry.u32(1)? as usize) {
            source.require(&format!("the metadata `{name}`"), offset as usize, size as usize)?;
            metadata.push((name, format!("{size} bytes at offset {offset}")));
        }
    }
    Ok(Model { format: ModelFormat::Tflite, file_bytes: source.length as u64, subgraphs, metadata })
}

/// Old files have only the one-byte code, and new operators have 127 there.
fn kind(code: &Table) -> Result<String> {
    let number = u32::from(code.u8(0)?).max(code.u32(3)?);
    let custom = code.text(1)?.filter(|_| number == CUSTOM).map(|name| excerpt(&name));
    let builtin = || OPERATORS.lines().nth(number as usize).map(String::from);
    Ok(custom.or_else(builtin).unwrap_or(format!("BUILTIN_{number}")))
}

/// A model above 2 GB keeps its data after the FlatBuffer. An offset of 1 is a placeholder.
fn place(buffer: &Table) -> Result<Option<(u64, u64)>> {
    let inside = buffer.extent(0, 1)?;
    let place = match buffer.u64(1)? {
        offset @ 2.. if inside.is_empty() => (offset, buffer.u64(2)?),
        _ => (inside.start as u64, inside.len() as u64),
    };
    Ok(Some(place).filter(|place| place.1 > 0))
}

fn subgraph(table: &Table, kinds: &[String], buffers: &Buffers, count: usize) -> Result<Subgraph> {
    let read = table.tables(0)?.iter().map(|it| tensor(it, buffers)).collect::<Result<Vec<_>>>()?;
    let (tensors, companions): (Vec<_>, Vec<_>) = read.into_iter().unzip();
    // A negative index is an input that was left out.
    let indexes = |table: &Table, numbers: Vec<i32>| -> Result<Vec<u32>> {
        let present = numbers.into_iter().filter_map(|number| u32::try_from(number).ok());
        present.map(|number| within(table, "tensor", number, tensors.len())).collect()
    };
    let operator = |table: &Table| {
        let mut inputs = indexes(table, table.numbers(1)?)?;
        let scales = inputs.iter().flat_map(|&input| companions[input as usize].clone()).collect();
        inputs.extend(indexes(table, scales)?);
        let (detail, calls) = calls(table)?;
        let kind = &kinds[within(table, "operator code", table.u32(0)?, kinds.len())? as usize];
        let outputs = indexes(table, table.numbers(2)?)?;
        calls.iter().try_for_each(|&it| within(table, "subgraph", it, count).map(drop))?;
        Ok(Operator { kind: kind.clone(), detail, inputs, outputs, calls })
    };
    let mut subgraph = Subgraph {
        name: table.text(4)?,
        operators: table.tables(3)?.iter().map(operator).collect::<Result<_>>()?,
        inputs: indexes(table, table.numbers(1)?)?,
        outputs: indexes(table, table.numbers(2)?)?,
        tensors,
        ..Subgraph::default()
    };
    subgraph.arena = Some(arena::plan(&mut subgraph));
    Ok(subgraph)
}

fn within(table: &Table, what: &'static str, number: u32, count: usize) -> Result<u32> {
    let missing = ModelError::NoSuchIndex { at: table.at, what, number, count };
    if (number as usize) < count { Ok(number) } else { Err(missing) }
}

/// Also the tensors that hold its block scales and zero points.
fn tensor(table: &Table, buffers: &Buffers) -> Result<(Tensor, Vec<i32>)> {
    let shape: Vec<i64> = table.numbers(0)?.into_iter().map(i64::from).collect();
    if shape.len() > MAX_DIMENSIONS {
        return Err(ModelError::TooManyDimensions { at: table.at, limit: MAX_DIMENSIONS });
    }
    let code = table.u8(1)?;
    let known = TYPES.get(usize::from(code));
    let place = match table.u32(2)? {
        0 => buffers.first().copied().flatten(),
        number => buffers[within(table, "buffer", number, buffers.len())? as usize],
    };
    let bits = known.map(|it| it.1).filter(|&bits| bits > 0);
    let computed = elements(&shape).zip(bits).map(|(count, bits)| (count * bits).div_ceil(8));
    let (mut scales, mut companions) = (None, Vec::new());
    if let Some(quantization) = table.table(4)? {
        scales = Some(quantization.length(2, 4)? as u64).filter(|&count| count > 0);
        if quantization.u8(4)? == BLOCKWISE
            && let Some(details) = quantization.table(5)?
        {
            companions = vec![details.u32(0)?.cast_signed(), details.u32(1)?.cast_signed()];
            // An absent zero point reads as tensor 0.
            companions.truncate(if companions[1] == 0 { 1 } else { 2 });
        }
    }
    let storage = match place {
        Some(_) => Storage::Mapped,
        None if table.u32(10)? != 0 => Storage::External,
        None if table.u8(5)? != 0 => Storage::Variable,
        None => Storage::Arena,
    };
    let tensor = Tensor {
        name: table.text(3)?.unwrap_or_default(),
        shape,
        data_type: known.map_or(format!("TYPE_{code}"), |it| it.0.into()),
        bytes: place.map(|place| place.1).or(computed),
        storage,
        file_offset: place.map(|place| place.0),
        scales,
        ..Tensor::default()
    };
    Ok((tensor, companions))
}

/// The name of a composite, and the subgraphs in an operator's options.
fn calls(operator: &Table) -> Result<(Option<String>, Vec<u32>)> {
    let (first, second) = (operator.table(4)?, operator.table(12)?);
    let (options, fields): (_, &[usize]) = match (operator.u8(3)?, operator.u8(11)?) {
        // CALL, CALL_ONCE; IF, WHILE.
        (16 | 103, _) => (first, &[0]),
        (92 | 93, _) => (first, &[0, 1]),
        // StableHLO's reduce, composite; sort; scatter; reduce-window; while.
        (_, 6 | 21) => (second, &[1]),
        (_, 14) => (second, &[2]),
        (_, 7) => (second, &[6]),
        (_, 13) => (second, &[5]),
        (_, 15) => (second, &[0, 1]),
        // StableHLO's case.
        (_, 23) => {
            let branches = second.map(|options| options.numbers(0)).transpose()?;
            return Ok((None, branches.into_iter().flatten().map(i32::cast_unsigned).collect()));
        }
        _ => (None, &[]),
    };
    let Some(options) = options else { return Ok((None, Vec::new())) };
    let name = if operator.u8(11)? == 21 { options.text(0)? } else { None };
    let subgraphs = fields.iter().map(|&field| options.u32(field)).collect::<Result<Vec<_>>>()?;
    // A composite without a decomposition has a negative index.
    Ok((name, subgraphs.into_iter().filter(|it| it.cast_signed() >= 0).collect()))
}
