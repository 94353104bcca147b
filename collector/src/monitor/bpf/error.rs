//! Why eBPF sees nothing, or less than it should.

pub type Failure = Box<dyn std::error::Error + Send + Sync>;

#[derive(Debug, thiserror::Error)]
pub enum BpfError {
    #[error("eBPF needs root, or CAP_BPF and CAP_PERFMON")]
    Unprivileged,
    #[error("the program that has them was not foreseen. Record with --io")]
    NotLoaded,
    #[error("eBPF cannot be loaded: {}", explain(.0.as_ref()))]
    Load(Failure),
    #[error("a uprobe cannot be attached: {}", explain(.0.as_ref()))]
    Attach(Failure),
}

/// An error with its causes, but without the verifier's long log.
fn explain(error: &(dyn std::error::Error + 'static)) -> String {
    let first_line = |error: &(dyn std::error::Error + 'static)| {
        error.to_string().lines().next().unwrap_or_default().chars().take(200).collect::<String>()
    };
    let causes = std::iter::successors(Some(error), |error| error.source());
    causes.map(first_line).collect::<Vec<_>>().join(": ")
}
