// Debian's static libraries for x86-64 reach these variables of glibc in a way that only an executable can.
// The build gives them these names in place of glibc's.
#include <cstdio>

extern "C" {
FILE *sluice_stderr = stderr;
// ICU reads these only for time zones, which no op has.
const char *sluice_tzname[2] = {"UTC", "UTC"};
long sluice_timezone = 0;
}
