// The AWS client makes many small allocations for each request, and this serves them faster than the system's.
#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

fn main() -> std::process::ExitCode {
    paceline::internal::scheduler()
}
