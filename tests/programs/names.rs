//! Aborts in a method.

mod solver {
    pub struct Step;

    impl Step {
        pub fn diverge(&self) {
            std::process::abort();
        }
    }
}

fn main() {
    solver::Step.diverge();
}
