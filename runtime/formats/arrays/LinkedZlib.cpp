// The linker is asked for this by name, and then takes the library too.
#include "runtime/formats/arrays/ZlibLibrary.h"

constinit const sluice::runtime::ZlibLibrary sluice::runtime::sluice_linked_zlib = {
    FOR_EACH_ZLIB_FUNCTION(SLUICE_LINK_FUNCTION)};
