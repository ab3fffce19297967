fn main() -> std::process::ExitCode {
    paceline::internal::room_worker()
}
