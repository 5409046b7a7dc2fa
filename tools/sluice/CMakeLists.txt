sluice_library(SluiceCommand LINKS SluiceCompiler)
target_compile_definitions(SluiceCommand PRIVATE SLUICE_VERSION="${PROJECT_VERSION}")
file(GLOB scripts CONFIGURE_DEPENDS verify/*.py)
sluice_embed(SluiceCommand verify/Verify.cpp ${scripts})
