//! Which function and which line a location belongs to.

use crate::numbering::NumberedSet;
use memlens_rows::{FileId, Frame, Location, LocationId, SourceFile};
use rustc_hash::FxHashMap;

/// Picks the frame of an inline chain that is charged.
pub type FrameOf = fn(&Source, LocationId) -> Option<&Frame>;

pub struct Source {
    /// By [`FileId`]: the path, and whether it is the project's.
    files: FxHashMap<FileId, (String, bool)>,
    locations: Vec<Location>,
    /// By [`LocationId`]: its place in `locations`, and the number of its function.
    index: Vec<Option<(u32, u32)>>,
}

impl Source {
    pub fn new(files: Vec<SourceFile>, locations: Vec<Location>) -> Self {
        let mut index = vec![None; locations.iter().map(|l| l.id.index() + 1).max().unwrap_or(0)];
        let mut functions = NumberedSet::default();
        for (place, location) in (0..).zip(&locations) {
            let key = (location.module, location.function.as_deref(), location.function_file);
            let function = functions.insert_full(key).0;
            index[location.id.index()] = Some((place, function as u32));
        }
        let files = files.into_iter().map(|file| (file.id, (file.path, file.is_project))).collect();
        Self { files, locations, index }
    }

    pub fn location(&self, id: LocationId) -> Option<&Location> {
        let (place, _) = (*self.index.get(id.index())?)?;
        Some(&self.locations[place as usize])
    }

    /// Numbers the machine-code functions. The nameless code of a module counts as one.
    pub fn function_at(&self, id: LocationId) -> Option<u32> {
        Some((*self.index.get(id.index())?)?.1)
    }

    /// The innermost frame that has a line. Compilers give none to code that they merged.
    pub fn innermost_frame(&self, id: LocationId) -> Option<&Frame> {
        self.location(id)?.frames.iter().find(|frame| has_line(frame))
    }

    pub fn has_project(&self) -> bool {
        self.files.values().any(|(_, is_project)| *is_project)
    }

    pub fn is_project(&self, file: FileId) -> bool {
        self.files.get(&file).is_some_and(|(_, is_project)| *is_project)
    }

    /// The frames that are lines of the project, innermost first, each with its depth.
    pub fn project_frames(&self, id: LocationId) -> impl Iterator<Item = (usize, &Frame)> {
        let frames =
            self.location(id).into_iter().flat_map(|location| location.frames.iter().enumerate());
        frames.filter(|(_, frame)| {
            has_line(frame) && frame.file.is_some_and(|file| self.is_project(file))
        })
    }

    /// The innermost frame in a project file, or else the innermost of all.
    pub fn project_frame(&self, id: LocationId) -> Option<&Frame> {
        self.project_frames(id).next().map(|(_, frame)| frame).or_else(|| self.innermost_frame(id))
    }

    pub fn path(&self, file: FileId) -> Option<&str> {
        Some(&self.files.get(&file)?.0)
    }

    pub fn is_inlined_from_library(&self, id: LocationId) -> bool {
        self.project_frame(id).map(std::ptr::from_ref)
            != self.innermost_frame(id).map(std::ptr::from_ref)
    }

    /// `file:line` with the file's last name only, or else the function.
    pub fn describe(&self, id: LocationId) -> Option<String> {
        let line = self.project_frame(id).and_then(|frame| {
            let (path, _) = self.files.get(&frame.file?)?;
            Some(format!("{}:{}", path.rsplit('/').next()?, frame.line?))
        });
        line.or_else(|| self.function_name(id, None))
    }

    /// That of `frame` if it has one, or else of the machine-code function.
    pub fn function_name(&self, id: LocationId, frame: Option<&Frame>) -> Option<String> {
        let inner = frame.and_then(|frame| frame.function.as_deref());
        inner.or_else(|| self.location(id)?.function.as_deref()).map(String::from)
    }
}

fn has_line(frame: &Frame) -> bool {
    frame.file.is_some() && frame.line.is_some_and(|line| line > 0)
}
