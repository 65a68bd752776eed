//! Decides what stands in for each candidate: a shadow, a read-only copy, nothing, or the thing
//! itself.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use policy::Format;

use super::candidates::{self, Candidate, Candidates, Kind};
use super::guarded::Guarded;
use super::record::Record;
use super::shadows::{self, Folder};
use super::tracked::{Indexes, Tracked};
use super::workspace::Findings;
use super::{cover, flow};
use crate::error::Error;
use crate::host::disk::{self, Contents};
use crate::host::{Snapshot, repository, resolve};
use crate::model::{
    Access, Effect, Reason, Redaction, Shadow, ShadowKind, Stamp, StandIn, View, names,
};

/// The most that the guarded files may hold together. Each is copied.
const MAX_COPIED: usize = 256 << 20;

pub(super) struct Files<'a> {
    host: &'a Snapshot<'a>,
    view: &'a View,
    findings: &'a Findings,
    record: Record,
    /// The candidates that are yet to be decided. A folder comes before what is in it.
    pending: Candidates,
    copied: usize,
    out: Guarded,
}

impl<'a> Files<'a> {
    pub(super) fn new(
        host: &'a Snapshot<'a>,
        view: &'a View,
        findings: &'a Findings,
        record: Record,
    ) -> Self {
        Self {
            host,
            view,
            findings,
            record,
            pending: Candidates::new(),
            copied: 0,
            out: Guarded::default(),
        }
    }

    pub(super) fn guard(mut self, candidates: Candidates) -> Result<Guarded, Error> {
        let work_trees = &self.findings.hooks.work_trees;
        let mut wanted = BTreeMap::<&Path, Vec<&Path>>::new();
        for path in candidates.keys() {
            candidates::work_tree_of(path, work_trees)
                .inspect(|top| wanted.entry(top).or_default().push(path));
        }
        let (mut indexes, mut by_top) =
            (Indexes::trusting_order(), BTreeMap::<PathBuf, Tracked>::new());
        for (top, paths) in wanted {
            by_top.insert(top.into(), indexes.tracked(top, paths.into_iter())?);
        }
        self.pending = candidates;
        let nothing = Tracked::default();
        while let Some((path, candidate)) = self.pending.pop_first() {
            let top = candidates::work_tree_of(&path, work_trees);
            let tracked = top.and_then(|top| by_top.get(top)).unwrap_or(&nothing);
            let is_granted = self.view.get(&path).is_some();
            match candidate.found.meta.is_dir() {
                true if is_granted => self.forget_programs_in(&path),
                false if is_granted => {}
                true => self.folder(&candidate, tracked)?,
                false => self.file(&candidate, tracked)?,
            }
        }
        Ok(self.out)
    }

    fn folder(&mut self, candidate: &Candidate, tracked: &Tracked) -> Result<(), Error> {
        let path = &candidate.found.real;
        let holds_more = self.pending_in(path).any(|own| own.kind != Kind::Run);
        // A mount over a file that git tracks would break `git switch`.
        let folder = if tracked.has(path) || holds_more {
            Folder::Mixed
        } else {
            shadows::read_folder(path, &self.host.redactor)?
        };
        let shadow = match folder {
            Folder::Mixed => return self.add_entries(path, |_| true),
            Folder::TooLarge => None,
            Folder::Plain(files) => {
                self.count(path, files.values().map(|(_, contents)| contents.len()).sum())?;
                self.findings
                    .store
                    .as_ref()
                    .map(|store| store.shadow(path, ShadowKind::Folder, files))
            }
        };
        self.forget_programs_in(path);
        if shadow.is_none() {
            self.add_entries(path, |entry| cover::settings_format(entry).is_some())?;
        }
        self.cover(candidate, Access::Read, shadow, None);
        Ok(())
    }

    fn pending_in<'p>(&'p self, folder: &'p Path) -> impl Iterator<Item = &'p Candidate> {
        let after = self.pending.range(folder.to_path_buf()..);
        after.take_while(move |(path, _)| path.starts_with(folder)).map(|(_, own)| own)
    }

    /// What is decided about a folder holds for the programs in it.
    fn forget_programs_in(&mut self, folder: &Path) {
        let programs = self
            .pending_in(folder)
            .filter(|own| own.kind == Kind::Run && !self.record.files.contains(&own.found.real));
        for path in programs.map(|own| own.found.real.clone()).collect::<Vec<_>>() {
            self.pending.remove(&path);
        }
    }

    fn add_entries(
        &mut self,
        folder: &Path,
        is_wanted: impl Fn(&Path) -> bool,
    ) -> Result<(), Error> {
        for (name, kind) in disk::list(folder)?.unwrap_or_default() {
            if !kind.is_symlink()
                && !names::is_skipped(&name)
                && !shadows::is_sample(&name)
                && is_wanted(&folder.join(&name))
                && let Some(found) = resolve::find_in(folder, name.as_ref())?
            {
                self.pending
                    .entry(found.real.clone())
                    .or_insert(Candidate { found, kind: Kind::Run });
            }
        }
        Ok(())
    }

    fn file(&mut self, candidate: &Candidate, tracked: &Tracked) -> Result<(), Error> {
        let (host, path) = (self.host, &candidate.found.real);
        let is_vendored = candidate.is_secret()
            && candidates::is_vendored(&candidate.found, &self.findings.search.found);
        if is_vendored && !self.record.may_have(path)? {
            return Ok(());
        }
        // git must be able to replace or remove these, so they are covered only to withhold a secret.
        let is_gits_to_change = tracked.has(path)
            || matches!(candidate.kind, Kind::Reflog | Kind::Backup)
            || self.can_go(path);
        let format = candidate.format();
        if format.is_none() && candidate.kind != Kind::Credential && is_gits_to_change {
            return Ok(());
        }
        let limit = format.map_or(shadows::MAX_BYTES, cover::size_limit);
        let contents = disk::read_whole(path, limit)?;
        let is_too_large = contents == Contents::TooLarge;
        let text = contents.whole();
        self.count(path, text.as_ref().map_or(0, Vec::len))?;
        // To be listed in the index counts for nothing: the command can write that.
        if text.as_ref().is_some_and(|text| tracked.has_contents(path, text)) {
            return Ok(());
        }
        let Some(format) = format else {
            let access =
                if candidate.kind == Kind::Credential { Access::Hidden } else { Access::Read };
            let shadow = text
                .filter(|_| candidate.kind == Kind::Run)
                .and_then(|text| self.shadow(candidate, text));
            self.cover(candidate, access, shadow, None);
            return Ok(());
        };
        let mut redaction = Redaction { format, revealed: Vec::new() };
        let shown = text.as_ref().and_then(|text| cover::redact(text, format, &host.redactor));
        let (Some(text), Some(shown)) = (text, shown) else {
            self.out.notices.extend(is_too_large.then(|| format!(
                "{} is hidden: it is over {} MiB or sparse, so it was not searched for secrets; --read shows it as it is",
                path.display(),
                limit >> 20
            )));
            self.cover(candidate, Access::Hidden, None, Some(redaction));
            return Ok(());
        };
        if shown == text && is_gits_to_change {
            return Ok(());
        }
        let may_reveal =
            !host.policy.reveal.is_empty() && !matches!(format, Format::Git | Format::Prose);
        let revealed = may_reveal
            .then(|| cover::redact(&text, format, &host.redactor.revealing(&host.policy.reveal)));
        if let Some(revealed) = revealed.flatten().filter(|revealed| *revealed != shown) {
            // A shadow lasts, and other launches see it, so a real value never goes into one.
            redaction.revealed.clone_from(&host.policy.reveal);
            self.cover(candidate, Access::Copy(revealed), None, Some(redaction));
        } else {
            // Even a harmless `.env` is copied, or a secret that is added later would show.
            let access = if shown == text && !candidate.is_secret() {
                Access::Read
            } else {
                Access::Copy(shown.clone())
            };
            self.cover(candidate, access, self.shadow(candidate, shown), Some(redaction));
        }
        Ok(())
    }

    /// Whether `file` goes when another work tree than the workspace is removed.
    fn can_go(&self, file: &Path) -> bool {
        let Findings { places, hooks, .. } = self.findings;
        file.parent().is_some_and(|folder| {
            repository::common_by_place(folder)
                .is_some_and(|common| hooks.git_folders.contains(common))
                && places.repository.as_ref().is_none_or(|(own, _)| own != folder)
        })
    }

    fn shadow(&self, candidate: &Candidate, contents: Vec<u8>) -> Option<Shadow> {
        let (path, meta) = (&candidate.found.real, &candidate.found.meta);
        let kind = match candidate.kind {
            Kind::Config => ShadowKind::GitConfig,
            Kind::Reflog => ShadowKind::Reflog,
            Kind::Dotenv => ShadowKind::Lines,
            _ => ShadowKind::File,
        };
        let shadow = self.findings.store.as_ref()?.shadow(
            path,
            kind,
            shadows::one_file(path, meta, contents),
        );
        let owner =
            (kind == ShadowKind::GitConfig).then(|| flow::owner_of(path, self.findings)).flatten();
        Some(Shadow { stamp: Some(Stamp::of(meta)), owner, ..shadow })
    }

    fn cover(
        &mut self,
        candidate: &Candidate,
        access: Access,
        shadow: Option<Shadow>,
        redaction: Option<Redaction>,
    ) {
        let found = &candidate.found;
        if access != Access::Read {
            let names = found
                .links
                .iter()
                .map(|(at, _)| at)
                .filter(|at| names::secrets_format(at).is_some());
            self.out
                .markers
                .extend(names.chain([&found.real]).filter_map(|name| self.record.marker(name)));
        }
        let reason = match candidate.kind {
            Kind::Credential => Reason::WorkspaceCredential,
            _ if candidate.is_secret() => Reason::WorkspaceSecret,
            _ => Reason::WorkspaceHook,
        };
        let mut restriction = found.restricted(Effect::Cover(access), reason);
        restriction.stand_in =
            StandIn { shadow: shadow.map(Arc::new), redaction, ..StandIn::default() };
        self.out.restrictions.push(restriction);
    }

    fn count(&mut self, path: &Path, bytes: usize) -> Result<(), Error> {
        self.copied += bytes;
        if self.copied > MAX_COPIED {
            let why = "the .env files and settings here hold over 256 MiB; remove some, or use a narrower --workspace";
            return Err(Error::path("guard", path, why));
        }
        Ok(())
    }
}
