//! The reporter's word that the job ran.

use super::{Proof, Story, has_way_round};
use crate::cause::Cause;
use crate::evidence::{Message, Remark};
use crate::finding::Confidence;
use crate::rules::{Role, Strength};

impl<'a> Story<'a> {
    /// The reporter has checked the results, or speaks only of a warning.
    pub(super) fn vouched_for(&self) -> Option<Proof<'a>> {
        let case = self.case;
        let may_be_harmless = |error: &Message| {
            has_way_round(error)
                || error.cause == Some(Cause::FabricLinkError) && error.strength < Strength::Strong
        };
        if case.remark(Remark::Fails).is_some()
            || !self.errors().all(may_be_harmless)
            || case.reasons().next().is_some()
        {
            return None;
        }
        let has_errors = self.errors().next().is_some();
        let results =
            case.remark(Remark::HasResults).filter(|_| has_errors || case.remark(Remark::WentOn).is_none());
        let checked =
            results.map(|quote| (Confidence::Medium, "the report says that the results are right", quote));
        let warned =
            case.remark(Remark::OnlyWarns).filter(|_| !has_errors && case.remark(Remark::Works).is_none());
        let (confidence, summary, quote) =
            checked.or(warned.map(|quote| (Confidence::Low, "the report speaks only of a warning", quote)))?;
        Some(Proof { confidence, summary, quote: Some(quote) })
    }

    pub(super) fn reported(&self) -> Option<Proof<'a>> {
        let has_errors = self.errors().next().is_some();
        let is_fatal = |error: &Message| {
            error.role == Role::Aftermath || error.strength > Strength::Weak && !has_way_round(error)
        };
        let fails = self.case.remark(Remark::Fails).is_some();
        let (confidence, quote) = match (self.case.remark(Remark::WentOn), self.case.remark(Remark::Works)) {
            _ if self.errors().any(is_fatal) || has_errors && fails => return None,
            (Some(quote), _) => {
                (if has_errors || fails { Confidence::Medium } else { Confidence::High }, quote)
            }
            // What works may be the case that the reporter compares with.
            (None, Some(quote)) if !has_errors && !fails && self.case.complaints().next().is_none() => {
                (Confidence::Medium, quote)
            }
            _ => return None,
        };
        Some(Proof { confidence, summary: "the report says that the job ran", quote: Some(quote) })
    }
}
