sluice_library(SluiceExec SOURCES ExecOps.cpp Verifiers.cpp LINKS SluicePrim)
sluice_dialect(SluiceExec Exec)
