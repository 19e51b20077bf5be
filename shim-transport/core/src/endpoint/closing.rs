//! Closes an endpoint without losing what it has reported as sent.

use std::collections::BTreeSet;
use std::time::{Duration, Instant};

use super::Endpoint;

const PAUSE: Duration = Duration::from_micros(200);

impl Drop for Endpoint {
    fn drop(&mut self) {
        let deadline = Instant::now() + self.settings.link_timeout;
        // Nothing new may reach the caller's memory.
        self.commons.inbox.posted = Default::default();
        self.commons.windows = Default::default();
        while self.links.iter_mut().flatten().any(|link| link.is_needed()) && Instant::now() < deadline {
            if !self.progress() {
                std::thread::sleep(PAUSE);
            }
        }
        // Those who have called without our noticing get a goodbye too.
        self.answer_door();
        let mut links: Vec<_> = self.links.drain(..).flatten().collect();
        let mut let_down: BTreeSet<_> =
            links.iter_mut().filter_map(|link| link.is_needed().then_some(link.peer.0)).collect();
        links.iter_mut().for_each(|link| link.say_goodbye());
        // All close together: a peer that sees one link end takes the other to hold all there is.
        while !links.iter_mut().fold(true, |all, link| link.linger() & all) {
            if Instant::now() >= deadline {
                let_down.extend(links.iter_mut().filter_map(|link| (!link.linger()).then_some(link.peer.0)));
                break;
            }
            std::thread::sleep(PAUSE);
        }
        for peer in let_down {
            crate::warn(format_args!(
                "closing after FABTRACE_LINK_TIMEOUT ({} s), so messages may be lost to {}",
                self.settings.link_timeout.as_secs(),
                self.peers[peer as usize].address
            ));
        }
    }
}
