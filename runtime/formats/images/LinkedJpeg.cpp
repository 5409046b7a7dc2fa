// The linker is asked for this by name, and then takes the library too.
#include "runtime/formats/images/JpegLibrary.h"

constinit const sluice::runtime::JpegLibrary sluice::runtime::sluice_linked_jpeg = {
    FOR_EACH_JPEG_FUNCTION(SLUICE_LINK_FUNCTION)};
