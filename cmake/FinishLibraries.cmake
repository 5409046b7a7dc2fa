# Runs while installing, after the libraries that the compiler loads have been copied.

set(prefix $ENV{DESTDIR}${CMAKE_INSTALL_PREFIX})
file(GLOB libraries ${prefix}/${private_libraries}/*)

# Debian keeps a package's licences in one file. The first ones are linked in statically.
set(packages libaec-dev libboost1.74-dev libfarmhash-dev libflatbuffers-dev libhdf5-dev libprotobuf-dev llvm-22-dev)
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

# These go into the programs that the compiler makes, so users have to pass them on.
set(for_programs ${prefix}/share/doc/sluice/licenses/programs)
foreach(package gcc-12-base libc6 libfarmhash0 libflatbuffers-dev libgif7 libicu72 libjpeg62-turbo libpng16-16 zlib1g)
  configure_file(${sysroots}/x86_64/usr/share/doc/${package}/copyright ${for_programs}/${package}.txt COPYONLY)
endforeach()
foreach(package re2 sentencepiece)
  configure_file(${sysroots}/${package}/debian/copyright ${for_programs}/${package}.txt COPYONLY)
endforeach()
# Debian's files only point to the most common licences.
foreach(licence Apache-2.0 GPL-3 LGPL-2.1)
  configure_file(${sysroots}/x86_64/usr/share/common-licenses/${licence} ${for_programs}/${licence}.txt COPYONLY)
endforeach()

# A wheel cannot hold a link, and would hold the library twice.
foreach(library IN LISTS libraries)
  if(IS_SYMLINK ${library})
    file(REAL_PATH ${library} target)
    file(RENAME ${target} ${library})
  endif()
endforeach()
