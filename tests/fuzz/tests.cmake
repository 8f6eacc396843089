# Each file in fuzz/ is a libFuzzer harness for `./dev fuzz`. In other builds it is a test that
# replays the fixtures and the examples.
option(PRERUN_FUZZ "Link the harnesses in tests/fuzz/ with libFuzzer" OFF)

add_library(fuzz_support OBJECT fuzz/support/harness.c
            $<$<NOT:$<BOOL:${PRERUN_FUZZ}>>:fuzz/support/replay.c>)
target_link_libraries(fuzz_support PUBLIC prerun_core)

file(GLOB harnesses CONFIGURE_DEPENDS fuzz/*.c)
foreach(file ${harnesses})
  get_filename_component(name ${file} NAME_WE)
  add_executable(fuzz_${name} ${file})
  target_link_libraries(fuzz_${name} PRIVATE fuzz_support)
  if(PRERUN_FUZZ)
    target_link_options(fuzz_${name} PRIVATE -fsanitize=fuzzer)
  else()
    add_test(NAME fuzz_${name} COMMAND fuzz_${name} tests/fixtures examples
             WORKING_DIRECTORY ${PROJECT_SOURCE_DIR})
  endif()
endforeach()
