# For each architecture, one archive of all the files that programs are linked from. The compiler carries both.
# compiler/backend/link/Bundle.cpp knows the members by their names.

set(llvm ${SLUICE_LLVM_ROOT}/bin)
find_program(SLUICE_ICUPKG icupkg PATHS /usr/sbin REQUIRED)

# Of ICU's 31 MB of data, most ops need only the tables for normalising. Other encodings than UTF-8 need converters.
set(all_data ${SLUICE_SYSROOTS}/x86_64/usr/lib/x86_64-linux-gnu/libicudata.a)
set(icu_text "\\.nrm$")
set(icu_encodings "\\.nrm$|\\.cnv$|^cnvalias")
foreach(part text encodings)
  add_custom_command(
    OUTPUT ${part}/icudt72l.dat
    COMMAND bash -ec "mkdir -p ${part} && cd ${part} && ${llvm}/llvm-ar p '${all_data}' > all.o \
      && ${llvm}/llvm-objcopy --dump-section .rodata=icudt72l.dat all.o /dev/null && rm all.o \
      && ${SLUICE_ICUPKG} --list icudt72l.dat | grep -Ev '${icu_${part}}' > unused.txt \
      && ${SLUICE_ICUPKG} --remove unused.txt icudt72l.dat"
    DEPENDS ${all_data}
    VERBATIM)
endforeach()

file(GLOB re2_sources ${SLUICE_SYSROOTS}/re2/re2/*.cc)
list(APPEND re2_sources ${SLUICE_SYSROOTS}/re2/util/rune.cc ${SLUICE_SYSROOTS}/re2/util/strutil.cc)

set(pieces ${SLUICE_SYSROOTS}/sentencepiece)
file(GLOB pieces_sources ${pieces}/src/builtin_pb/*.cc ${pieces}/third_party/protobuf-lite/*.cc ${pieces}/third_party/absl/flags/*.cc)
foreach(name bpe_model char_model error filesystem model_factory model_interface normalizer sentencepiece_processor
             unigram_model util word_model)
  list(APPEND pieces_sources ${pieces}/src/${name}.cc)
endforeach()
configure_file(${pieces}/config.h.in config.h)

# Others' code is built for its sysroot even on its own architecture, without our warnings and sanitizers.
function(sluice_outside_library name architecture)
  add_library(${name} STATIC ${ARGN})
  sluice_build_for(${name} ${architecture})
  target_compile_options(${name} PRIVATE -w -fno-sanitize=all -DNDEBUG -fPIC -fvisibility=hidden -ffunction-sections -fdata-sections
                         -ffile-prefix-map=${SLUICE_SYSROOTS}/=)
  set_target_properties(${name} PROPERTIES CXX_STANDARD 17 EXPORT_COMPILE_COMMANDS OFF)
endfunction()

function(sluice_bundle architecture runtime)
  set(triple ${architecture}-linux-gnu)
  set(system ${SLUICE_SYSROOTS}/${architecture}/usr/lib/${triple})
  set(gcc ${SLUICE_SYSROOTS}/${architecture}/usr/lib/gcc/${triple}/12)
  set(folder ${CMAKE_CURRENT_BINARY_DIR}/${architecture})
  file(MAKE_DIRECTORY ${folder})

  sluice_outside_library(SluiceRe2_${architecture} ${architecture} ${re2_sources})
  target_include_directories(SluiceRe2_${architecture} PRIVATE ${SLUICE_SYSROOTS}/re2)
  sluice_outside_library(SluicePieces_${architecture} ${architecture} ${pieces_sources})
  target_include_directories(SluicePieces_${architecture} PRIVATE
    ${CMAKE_CURRENT_BINARY_DIR} ${pieces} ${pieces}/src ${pieces}/src/builtin_pb ${pieces}/third_party/protobuf-lite)
  target_compile_definitions(SluicePieces_${architecture} PRIVATE HAVE_PTHREAD=1 _USE_INTERNAL_STRING_VIEW)
  # Debian's build of this one file of ICU has thread-local data of a kind for which dlopen has hardly any room.
  set(icu_mutex SluiceIcuMutex_${architecture})
  sluice_outside_library(${icu_mutex} ${architecture} ${SLUICE_SYSROOTS}/icu/source/common/umutex.cpp)
  target_include_directories(${icu_mutex} PRIVATE ${SLUICE_SYSROOTS}/icu/source/common)
  target_compile_definitions(${icu_mutex} PRIVATE U_COMMON_IMPLEMENTATION U_STATIC_IMPLEMENTATION)
  set(objects ${icu_mutex})
  foreach(part NewerGlibc GlibcVariables Unloading)
    sluice_runtime_library(Sluice${part}_${architecture} ${part}.cpp)
    sluice_build_for(Sluice${part}_${architecture} ${architecture})
    list(APPEND objects Sluice${part}_${architecture} $<TARGET_OBJECTS:Sluice${part}_${architecture}>)
  endforeach()

  # On x86-64, libm.a is only a script.
  file(GLOB math ${system}/libm-2.*.a)
  list(APPEND math ${system}/libm.a)
  list(GET math 0 math)
  set(copies
    runtime.a $<TARGET_FILE:${runtime}> re2.a $<TARGET_FILE:SluiceRe2_${architecture}>
    sentencepiece.a $<TARGET_FILE:SluicePieces_${architecture}>
    farmhash.a ${system}/libfarmhash.a gif.a ${system}/libgif.a z.a ${system}/libz.a
    stdc++.a ${gcc}/libstdc++.a gcc.a ${gcc}/libgcc.a gcc_eh.a ${gcc}/libgcc_eh.a
    c.a ${system}/libc.a m.a ${math} rcrt1.o ${system}/rcrt1.o crti.o ${system}/crti.o crtn.o ${system}/crtn.o)
  set(members newer-glibc.a glibc-variables.a unloading.a icu-text.o icu-encodings.o icuuc.a jpeg.a png16.a)
  set(commands)
  while(copies)
    list(POP_FRONT copies member file)
    list(APPEND members ${member})
    list(APPEND commands COMMAND ${CMAKE_COMMAND} -E copy ${file} ${member})
  endwhile()
  # RE2's sources lack these generated tables, which hold no code.
  set(tables perl_groups.o unicode_casefold.o unicode_groups.o)
  list(APPEND commands COMMAND ${llvm}/llvm-ar x ${system}/libre2.a ${tables} COMMAND ${llvm}/llvm-ar rs re2.a ${tables})
  foreach(library icuuc jpeg png16)
    list(APPEND commands COMMAND ${llvm}/llvm-objcopy --redefine-sym stderr=sluice_stderr --redefine-sym tzname=sluice_tzname
         --redefine-sym __timezone=sluice_timezone ${system}/lib${library}.a ${library}.a)
  endforeach()
  list(APPEND commands COMMAND ${llvm}/llvm-ar d icuuc.a umutex.ao COMMAND ${llvm}/llvm-ar rs icuuc.a $<TARGET_OBJECTS:${icu_mutex}>)
  foreach(part text encodings)
    list(APPEND commands COMMAND ${CMAKE_C_COMPILER} --target=${triple} -c "-DSLUICE_ICU_FILE=\"../${part}/icudt72l.dat\""
         ${CMAKE_CURRENT_SOURCE_DIR}/IcuData.S -o icu-${part}.o)
  endforeach()
  set(symbols ${CMAKE_CURRENT_SOURCE_DIR}/glibc-${architecture}.txt)
  file(STRINGS ${symbols} stubs REGEX "^l[^ ]*$")

  add_custom_command(
    OUTPUT ${PROJECT_BINARY_DIR}/runtime/${architecture}.bundle
    ${commands}
    COMMAND ${llvm}/llvm-ar rcs newer-glibc.a $<TARGET_OBJECTS:SluiceNewerGlibc_${architecture}>
    COMMAND ${llvm}/llvm-ar rcs glibc-variables.a $<TARGET_OBJECTS:SluiceGlibcVariables_${architecture}>
    COMMAND ${llvm}/llvm-ar rcs unloading.a $<TARGET_OBJECTS:SluiceUnloading_${architecture}>
    COMMAND ${CMAKE_COMMAND} -DLIST=${symbols} -DTRIPLE=${triple} -DCLANG=${CMAKE_C_COMPILER}
            -P ${CMAKE_CURRENT_SOURCE_DIR}/WriteStubs.cmake
    COMMAND ${CMAKE_COMMAND} -E rm -f ../../${architecture}.bundle
    COMMAND ${llvm}/llvm-ar qcS ../../${architecture}.bundle ${members} ${stubs}
    WORKING_DIRECTORY ${folder}
    DEPENDS ${runtime} SluiceRe2_${architecture} SluicePieces_${architecture} ${symbols} IcuData.S WriteStubs.cmake
            text/icudt72l.dat encodings/icudt72l.dat ${SLUICE_SYSROOTS}/made-by ${objects}
    COMMENT "Bundling the libraries for ${architecture}"
    VERBATIM)
endfunction()

sluice_bundle(${SLUICE_OWN_ARCHITECTURE} SluiceRuntimeArchive)
sluice_bundle(${SLUICE_OTHER_ARCHITECTURE} SluiceOtherRuntime)
add_custom_target(SluiceBundles DEPENDS ${PROJECT_BINARY_DIR}/runtime/x86_64.bundle ${PROJECT_BINARY_DIR}/runtime/aarch64.bundle)
