//! What `verify` prints: the verdict, then the causes, then the remedies.

use std::collections::BTreeMap;
use std::fmt;

use serde::Serialize;

use crate::arch::Images;
use crate::binary::Binary;
use crate::cli::output::some_of;
use crate::cli::scan::Unread;
use crate::settings::Policy;
use crate::text::counted;
use crate::verdict::{Finding, Severity};

/// If there are more findings than this, only one of each kind is listed, with one place.
const LISTED_IN_FULL: usize = 4;

#[derive(Clone, Copy, PartialEq, Serialize)]
#[serde(rename_all = "lowercase")]
enum VerifyResult {
    Pass,
    Fail,
    Error,
}

#[derive(Serialize)]
pub struct Verification {
    schema: u32,
    verdict: VerifyResult,
    policy: Images,
    #[serde(skip)]
    policy_text: String,
    /// The files that hold device code.
    files: Vec<Judged>,
    findings: Vec<Finding>,
    #[serde(flatten)]
    pub rest: Unread,
}

#[derive(Serialize)]
pub struct Judged {
    file: String,
    units: usize,
    passes: bool,
    cudart: Option<String>,
}

impl Judged {
    pub fn new(binary: &Binary, units: usize, findings: &[Finding]) -> Self {
        let cudart = binary.cudart.as_ref().map(ToString::to_string);
        Self { file: binary.location.to_string(), units, passes: !findings.iter().any(fails), cudart }
    }
}

fn fails(finding: &Finding) -> bool {
    finding.severity == Severity::Fail
}

impl Verification {
    /// Combines the findings of all files into one verdict. An unreadable file, or no device code at all, is an error.
    pub fn new(policy: &Policy, results: Vec<(Judged, Vec<Finding>)>, others: Vec<Finding>, rest: Unread) -> Self {
        let (mut files, findings): (Vec<_>, Vec<_>) = results.into_iter().unzip();
        files.retain(|file| file.units > 0);
        let findings = Finding::grouped(findings.into_iter().flatten().chain(others));
        let verdict = if !rest.errors.is_empty() || files.is_empty() {
            VerifyResult::Error
        } else if findings.iter().any(fails) {
            VerifyResult::Fail
        } else {
            VerifyResult::Pass
        };
        Self { schema: 1, verdict, policy: policy.images(), policy_text: policy.to_string(), files, findings, rest }
    }

    pub fn found_nothing(&self) -> bool {
        self.files.is_empty() && self.rest.errors.is_empty()
    }

    pub fn exit_status(&self) -> i32 {
        match self.verdict {
            VerifyResult::Pass => 0,
            VerifyResult::Fail => 1,
            VerifyResult::Error => 2,
        }
    }

    /// Writes the first line, PASS, FAIL or COULD NOT JUDGE, and any files that could not be read.
    fn write_verdict(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        let (files, policy) = (counted(self.files.len(), "file"), &self.policy_text);
        let missed = self.files.iter().filter(|file| !file.passes).count();
        let units = counted(self.files.iter().map(|file| file.units).sum(), "unit");
        let unjudged = counted(self.rest.errors.len(), "file");
        match self.verdict {
            VerifyResult::Pass => write!(out, "PASS: {units} in {files}, against {policy}"),
            VerifyResult::Fail => write!(out, "FAIL: {missed} of {files}, against {policy}"),
            VerifyResult::Error if self.found_nothing() => write!(out, "COULD NOT JUDGE: no device code found"),
            VerifyResult::Error => {
                write!(out, "COULD NOT JUDGE {unjudged}; of the other {files}, {missed} missed {policy}")
            }
        }?;
        match self.findings.iter().filter(|finding| finding.severity == Severity::Warn).count() {
            0 => writeln!(out),
            warnings => writeln!(out, "; {}", counted(warnings, "warning")),
        }?;
        out.write_str(&some_of(self.rest.errors.iter().map(|error| &error.file), "    "))
    }

    /// Writes the findings. If there are many, it writes only the most common one of each kind.
    fn write_findings(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        if self.findings.len() <= LISTED_IN_FULL {
            for finding in &self.findings {
                write!(out, "  {}\n{}", headline(finding), some_of(finding.places.iter(), "    "))?;
            }
            return Ok(());
        }
        let mut kinds: BTreeMap<_, Vec<&Finding>> = BTreeMap::new();
        for finding in &self.findings {
            kinds.entry((finding.severity, finding.kind)).or_default().push(finding);
        }
        for mut alike in kinds.into_values() {
            alike.sort_by_key(|finding| std::cmp::Reverse(finding.places.len()));
            write!(out, "  {}\n{}", headline(alike[0]), some_of(alike[0].places.iter().take(1), "    "))?;
            if alike.len() > 1 {
                writeln!(out, "    and {} of this kind (--json lists all)", counted(alike.len() - 1, "more finding"))?;
            }
        }
        Ok(())
    }
}

/// Returns the first line of a finding, such as `fail: lacks sm_90 (3 places)`.
fn headline(finding: &Finding) -> String {
    let severity = match finding.severity {
        Severity::Fail => "fail",
        Severity::Warn => "warn",
        Severity::Note => "note",
    };
    match finding.places.len() {
        1 => format!("{severity}: {}", finding.message),
        places => format!("{severity}: {} ({places} places)", finding.message),
    }
}

impl fmt::Display for Verification {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.write_verdict(out)?;
        self.write_findings(out)?;
        let mut told = Vec::new();
        for remedy in self.findings.iter().filter_map(|finding| finding.remedy) {
            if !told.contains(&remedy) {
                told.push(remedy);
                writeln!(out, "Remedy: {remedy}")?;
            }
        }
        let mut cudarts = BTreeMap::new();
        for cudart in self.files.iter().filter_map(|file| file.cudart.as_ref()) {
            *cudarts.entry(cudart).or_insert(0) += 1;
        }
        for (cudart, count) in cudarts {
            writeln!(out, "cudart: {cudart} in {}", counted(count, "file"))?;
        }
        self.rest.fmt(out)
    }
}
