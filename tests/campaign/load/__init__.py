"""What users do during a trial: ask for history, book rooms, link visitors and read boards."""
