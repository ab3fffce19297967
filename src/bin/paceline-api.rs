fn main() -> std::process::ExitCode {
    paceline::internal::api()
}
