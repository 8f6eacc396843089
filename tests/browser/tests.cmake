# The web form and the reports in headless browsers: each NAME here is tests/browser/NAME.js. They are
# skipped until `./dev browser` has installed their packages. Under the sanitizers, e2e_ui covers the server.
if(NOT PRERUN_SANITIZE)
  foreach(name form reports)
    add_test(NAME browser_${name}
             COMMAND sh -c "command -v node >/dev/null || { echo 'Skipped: node is missing'; exit 77; }
                            exec node tests/browser/${name}.js"
             WORKING_DIRECTORY ${PROJECT_SOURCE_DIR})
    # They are the longest, so the cost makes them start first.
    set_tests_properties(browser_${name} PROPERTIES TIMEOUT 300 SKIP_RETURN_CODE 77 COST 60
                         ENVIRONMENT PRERUN=$<TARGET_FILE:prerun>)
  endforeach()
endif()
