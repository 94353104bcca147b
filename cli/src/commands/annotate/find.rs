//! Finds the file that the user means among those of a run.

use anyhow::{Result, bail};
use memlens_report::wording::file_name;
use memlens_store::{Catalog, IndexedFile, RunId};
use std::io;
use std::path::{Component, Path, PathBuf};

const MOST_LISTED: usize = 8;

pub fn file(catalog: &Catalog, run: RunId, wanted: &str) -> Result<IndexedFile> {
    let files = catalog.files(run)?;
    let mut found = matches(&files, Path::new(wanted));
    if found.iter().any(|file| file.is_project) {
        found.retain(|file| file.is_project);
    }
    match &found[..] {
        [file] => Ok((*file).clone()),
        [] => bail!("run {run} has no lines in {wanted}. {}", advice(catalog, &files, wanted)?),
        several => bail!(
            "{wanted} matches several files of run {run}. Give more of the path:{}",
            list(several)
        ),
    }
}

/// The file at that path, else the files whose paths end with it.
fn matches<'a>(files: &'a [IndexedFile], wanted: &Path) -> Vec<&'a IndexedFile> {
    let select = |test: &dyn Fn(&Path) -> bool| -> Vec<_> {
        files.iter().filter(|file| test(Path::new(&file.path))).collect()
    };
    let real = wanted.canonicalize().ok();
    let absolute = std::path::absolute(wanted).ok();
    let suffix: PathBuf = wanted.components().filter(|part| *part != Component::CurDir).collect();
    let tests: [&dyn Fn(&Path) -> bool; 4] = [
        &|path| Some(path) == absolute.as_deref(),
        &|path| {
            real.is_some()
                && path.file_name() == suffix.file_name()
                && path.canonicalize().ok() == real
        },
        &|path| suffix.file_name().is_some() && path.ends_with(&suffix),
        // Builds that remap their paths leave relative ones in the debug info.
        &|path| path.is_relative() && real.as_ref().is_some_and(|real| real.ends_with(path)),
    ];
    tests.into_iter().map(select).find(|found| !found.is_empty()).unwrap_or_default()
}

fn advice(catalog: &Catalog, files: &[IndexedFile], wanted: &str) -> Result<String> {
    let name = file_name(wanted);
    let namesakes: Vec<_> = files.iter().filter(|file| file_name(&file.path) == name).collect();
    if !namesakes.is_empty() {
        return Ok(format!("Did you mean:{}", list(&namesakes)));
    }
    if let Some(other) = catalog.files_ending_with(name)?.first() {
        return Ok(format!("Run {0} has {1}: add `--run {0}`", other.run, other.path));
    }
    let own: Vec<_> = files.iter().filter(|file| file.is_project).collect();
    if own.is_empty() {
        return Ok("Build the program with debug info (-g), and record it again".into());
    }
    Ok(format!("Its code did not run, or was built without -g. The run has:{}", list(&own)))
}

fn list(files: &[&IndexedFile]) -> String {
    let mut list: String =
        files.iter().take(MOST_LISTED).flat_map(|file| ["\n  ", &file.path]).collect();
    if files.len() > MOST_LISTED {
        list += &format!("\n  and {} more", files.len() - MOST_LISTED);
    }
    list
}

/// Debug info can name anything, such as `/dev/stdin` for code that was piped to the compiler.
/// A profile can name a key, so the user must have `wanted` that very file, or it must be source code.
pub fn read_source(path: &str, wanted: &str) -> io::Result<String> {
    if !std::fs::metadata(path)?.is_file() {
        return Err(io::Error::other("it is not a regular file"));
    }
    let is_wanted =
        std::path::absolute(wanted)? == Path::new(path) && !Path::new(path).is_symlink();
    if !is_wanted && !memlens_symbols::may_show_from_disk(path.as_ref()) {
        return Err(io::Error::other("it is no source file of this project or of a library"));
    }
    Ok(String::from_utf8_lossy(&std::fs::read(path)?).into_owned())
}

#[cfg(test)]
mod tests {
    use super::*;
    use memlens_rows::FileId;

    fn found(wanted: &str) -> Vec<u32> {
        let paths = ["/p/src/net/util.c", "/p/src/util.c", "/p/src/domain.c"];
        let file = |(id, path): (u32, &str)| IndexedFile {
            run: RunId(1),
            id: FileId(id),
            path: path.into(),
            is_project: true,
            has_text: false,
        };
        let files: Vec<_> = (0..).zip(paths).map(file).collect();
        matches(&files, Path::new(wanted)).iter().map(|file| file.id.0).collect()
    }

    #[test]
    fn a_suffix_is_made_of_whole_components() {
        assert_eq!(found("/p/src/util.c"), [1]);
        assert_eq!(found("./net/util.c"), [0]);
        assert_eq!(found("util.c"), [0, 1]);
        assert!(found("main.c").is_empty() && found("").is_empty() && found(".").is_empty());
    }
}
