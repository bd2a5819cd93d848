//! Reading a board's class file and those below it, in the order that BitBake would.

use std::collections::{BTreeMap, HashSet};
use std::path::{Path, PathBuf};

use super::store::Store;
use super::syntax::{self, Kind, Operator, Statement, Target};
use crate::diagnostic::{Checked, Diagnostic, Report};
use crate::layers::CLASS_FILE;
use crate::source::{SourceFile, Sources, Span};

const MAX_FILES: usize = 64;
const MAX_STATEMENTS: usize = 10_000;

struct Reader<'a> {
    /// The board's layer first. This is `BBPATH`.
    layers: &'a [PathBuf],
    sources: &'a mut Sources,
    report: &'a mut Report,
    store: Store,
    open: Vec<PathBuf>,
    inherited: HashSet<String>,
    files: usize,
    statements: usize,
    in_lower_layer: bool,
    /// Where the board's own layer last assigned each variable.
    set_by_board: BTreeMap<String, Span>,
    board_files: HashSet<String>,
}

/// `None` if the board's own file cannot be read, since the defaults alone would show mistakes that it does not have.
pub(crate) fn read_layers(
    name: &str,
    layers: &[PathBuf],
    sources: &mut Sources,
    report: &mut Report,
) -> Option<Store> {
    let mut reader = Reader {
        layers,
        sources,
        report,
        store: Store::default(),
        open: Vec::new(),
        inherited: HashSet::from(["prjconfig".to_owned()]),
        files: 0,
        statements: 0,
        in_lower_layer: false,
        set_by_board: BTreeMap::new(),
        board_files: HashSet::new(),
    };
    let folder_name = SourceFile::named("the board's folder name".to_owned());
    let preset = reader.store.assign("MACHINE", Target::Value, Operator::WeakDefault, name, &folder_name);
    reader.report.take(preset);
    reader.read(&layers.first()?.join(CLASS_FILE));
    if reader.files == 0 {
        return None;
    }
    reader.inherit("prjcommon", &folder_name);
    reader.report_overridden();
    Some(reader.store)
}

impl Reader<'_> {
    fn read(&mut self, path: &Path) {
        let Some(file) = self.sources.text(path, self.report) else { return };
        if !self.in_lower_layer {
            self.board_files.insert(file.name.clone());
        }
        self.files += 1;
        self.open.push(path.canonicalize().unwrap_or_else(|_| path.to_owned()));
        for statement in syntax::parse(&file, self.report) {
            self.statements += 1;
            if self.statements > MAX_STATEMENTS && !self.in_lower_layer {
                let message = format!("the layers hold more than the limit of {MAX_STATEMENTS} statements");
                self.report.add(Diagnostic::error(statement.span, message));
                break;
            }
            let done = self.evaluate(statement, path);
            self.report.take(done);
        }
        self.open.pop();
    }

    fn evaluate(&mut self, Statement { span, kind }: Statement, path: &Path) -> Checked<()> {
        match kind {
            Kind::Assign { name, target, operator, value } => {
                if !self.in_lower_layer && matches!(target, Target::Value) {
                    self.set_by_board.insert(name.clone(), span.clone());
                }
                self.store.assign(&name, target, operator, &value, &span)?;
            }
            Kind::Unset(name) => {
                self.set_by_board.remove(&name);
                self.store.unset(&name);
            }
            Kind::Inherit(classes) => {
                self.store
                    .expand(&classes, &span)?
                    .split_whitespace()
                    .for_each(|class| self.inherit(class, &span));
            }
            Kind::Include { files, required } => {
                for name in self.store.expand(&files, &span)?.split_whitespace() {
                    let mut folders =
                        path.parent().into_iter().chain(self.layers.iter().map(PathBuf::as_path));
                    match folders.find_map(|folder| Some(folder.join(name)).filter(|it| it.exists())) {
                        Some(found) => self.include(&found, span.narrowed(name))?,
                        None if required => {
                            return Diagnostic::syntax(span.narrowed(name), format!("cannot find `{name}`"))
                                .help("it is looked for beside this file, then from the top of each layer")
                                .into();
                        }
                        None => {}
                    }
                }
            }
        }
        Ok(())
    }

    fn include(&mut self, path: &Path, span: Span) -> Checked<()> {
        let name = self.sources.display(path);
        if path.canonicalize().is_ok_and(|path| self.open.contains(&path)) {
            let error = Diagnostic::error(span, format!("include cycle: `{name}` is already being read"));
            return error.help("remove this line").into();
        }
        if self.files >= MAX_FILES {
            return Diagnostic::error(span, format!("more than the limit of {MAX_FILES} files are included"))
                .into();
        }
        self.read(path);
        Ok(())
    }

    fn inherit(&mut self, class: &str, span: &Span) {
        if !self.inherited.insert(class.to_owned()) {
            return;
        }
        // In Yocto this class brings in the lower layers, and then runs this tool.
        if class == "prjcommon" {
            self.in_lower_layer = true;
            self.layers.iter().skip(1).for_each(|layer| self.read(&layer.join(CLASS_FILE)));
            self.in_lower_layer = false;
            return;
        }
        let mut candidates = ["classes-recipe", "classes"].into_iter().flat_map(|folder| {
            self.layers.iter().map(move |layer| layer.join(folder).join(format!("{class}.bbclass")))
        });
        let span = span.narrowed(class);
        match candidates.find(|path| path.exists()) {
            Some(path) => {
                let done = self.include(&path, span);
                self.report.take(done);
            }
            None => self.report.add(
                Diagnostic::warning(
                    span,
                    format!("the class `{class}` is skipped: no layer of this board has it"),
                )
                .suggest(class, ["prjcommon"]),
            ),
        }
    }

    fn report_overridden(&mut self) {
        for (name, span) in &self.set_by_board {
            let Some(base) = self.store.variables().get(name).and_then(|variable| variable.base()) else {
                continue;
            };
            if let Some(winner) = base.spans.first().filter(|it| !self.board_files.contains(it.file()))
                && base.spans.len() == 1
            {
                let warning = Diagnostic::warning(
                    span.clone(),
                    format!("this value of `{name}` has no effect"),
                )
                .related(winner.clone(), "a lower layer's value wins")
                .help("a board uses `?=` or `=`, above `inherit prjcommon`; lower layers use `?=` or `??=`");
                self.report.add(warning);
            }
        }
    }
}
