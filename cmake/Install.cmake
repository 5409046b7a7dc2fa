# `cmake --install` and CPack. What they make can be moved, and needs no LLVM package.

include(CMakePackageConfigHelpers)

# The libraries that the compiler loads come along.
set(private_libraries lib/sluice/lib)
set_target_properties(sluice PROPERTIES INSTALL_RPATH $ORIGIN/../${private_libraries})
# Unlike a RUNPATH, an RPATH also serves the libraries that the others load.
target_link_options(sluice PRIVATE LINKER:--disable-new-dtags)

install(TARGETS sluice RUNTIME_DEPENDENCY_SET loaded RUNTIME DESTINATION bin)
# A wheel holds the same tree within the package's folder.
if(SKBUILD)
  set_target_properties(SluiceInterpreter PROPERTIES INSTALL_RPATH $ORIGIN/sluice/lib)
  target_link_options(SluiceInterpreter PRIVATE LINKER:--disable-new-dtags)
  install(TARGETS SluiceInterpreter LIBRARY DESTINATION lib)
  install(TARGETS SluiceNative LIBRARY DESTINATION .)
endif()
install(RUNTIME_DEPENDENCY_SET loaded
  PRE_EXCLUDE_REGEXES "^ld-linux" "^lib(c|m|gcc_s|stdc\\+\\+)\\.so"
  DESTINATION ${private_libraries})
install(CODE "set(private_libraries ${private_libraries})")
install(CODE "set(sysroots [[${SLUICE_SYSROOTS}]])")
install(SCRIPT cmake/FinishLibraries.cmake)
install(FILES runtime/include/sluice.h runtime/include/sluice.hpp runtime/include/sluice_extern.h DESTINATION include)
install(DIRECTORY docs/ DESTINATION share/doc/sluice/docs)
install(FILES CHANGELOG.md LICENSE README.md DESTINATION share/doc/sluice)

write_basic_package_version_file(SluiceConfigVersion.cmake COMPATIBILITY AnyNewerVersion)
install(FILES cmake/SluiceConfig.cmake ${PROJECT_BINARY_DIR}/SluiceConfigVersion.cmake DESTINATION lib/cmake/Sluice)

set(CPACK_GENERATOR TGZ DEB)
set(CPACK_PACKAGE_NAME sluice)
set(CPACK_PACKAGE_CONTACT "The Sluice project")
set(CPACK_PACKAGE_DESCRIPTION_SUMMARY "An ahead-of-time compiler for TensorFlow graphs")
set(CPACK_DEBIAN_PACKAGE_DEPENDS "libc6 (>= 2.35), libstdc++6 (>= 12)")
set(CPACK_DEBIAN_PACKAGE_SUGGESTS openmpi-bin)
set(CPACK_DEBIAN_COMPRESSION_TYPE zstd)
include(CPack)
