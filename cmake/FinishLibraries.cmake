# Runs while installing, after the libraries that the compiler loads have been copied.

set(prefix $ENV{DESTDIR}${CMAKE_INSTALL_PREFIX})
file(GLOB libraries ${prefix}/${private_libraries}/*)

# Debian's LLVM loads the Z3 solver for Clang's analyser, which Sluice never reaches. A library that has only
# its names saves a tenth of the download.
file(GLOB solver ${prefix}/${private_libraries}/libz3.so.*)
file(GLOB llvm ${prefix}/${private_libraries}/libLLVM.so.*)
if(solver AND llvm)
  list(GET solver 0 first)
  get_filename_component(name ${first} NAME)
  execute_process(COMMAND ${nm} --dynamic --undefined-only ${llvm} OUTPUT_VARIABLE imports COMMAND_ERROR_IS_FATAL ANY)
  string(REGEX MATCHALL "Z3_[a-zA-Z0-9_]+" functions "${imports}")
  list(REMOVE_DUPLICATES functions)
  file(WRITE ${scratch}/NoSolver.c "")
  foreach(function IN LISTS functions)
    file(APPEND ${scratch}/NoSolver.c "void ${function}(void) { __builtin_trap(); }\n")
  endforeach()
  file(REMOVE ${solver})
  execute_process(COMMAND ${c_compiler} -shared -nostdlib -fuse-ld=lld -Wl,-soname,${name} ${scratch}/NoSolver.c -o ${first}
                  COMMAND_ERROR_IS_FATAL ANY)
  list(REMOVE_ITEM libraries ${solver})
endif()

# Debian keeps a package's licences in one file. The first two are linked in statically.
set(packages libfarmhash-dev llvm-22-dev)
foreach(library IN LISTS libraries)
  get_filename_component(name ${library} NAME)
  execute_process(COMMAND dpkg-query --search "*/${name}" OUTPUT_VARIABLE owner ERROR_QUIET)
  string(REGEX MATCH "^[^:]+" package "${owner}")
  list(APPEND packages ${package})
endforeach()
foreach(package IN LISTS packages)
  if(EXISTS /usr/share/doc/${package}/copyright)
    configure_file(/usr/share/doc/${package}/copyright ${prefix}/share/doc/sluice/licenses/${package}.txt COPYONLY)
  endif()
endforeach()

# A wheel cannot hold a link, and would hold the library twice.
foreach(library IN LISTS libraries)
  if(IS_SYMLINK ${library})
    file(REAL_PATH ${library} target)
    file(RENAME ${target} ${library})
  endif()
endforeach()
