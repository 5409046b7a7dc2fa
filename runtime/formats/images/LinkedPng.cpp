// The linker is asked for this by name, and then takes the library too.
#include "runtime/formats/images/PngLibrary.h"

constinit const sluice::runtime::PngLibrary sluice::runtime::sluice_linked_png = {
    FOR_EACH_PNG_FUNCTION(SLUICE_LINK_FUNCTION)};
