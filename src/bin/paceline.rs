fn main() -> std::process::ExitCode {
    paceline::internal::cli(paceline::internal::Kinds::built_in())
}
