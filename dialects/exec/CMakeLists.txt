sluice_library(SluiceExec LINKS SluicePrim)
sluice_dialect(SluiceExec Exec)
