# The web form in headless Chromium. It is skipped until `./dev browser` has installed its packages.
# Under the sanitizers, e2e_ui covers the server.
if(NOT PRERUN_SANITIZE)
  add_test(NAME browser_form
           COMMAND sh -c "command -v node >/dev/null || { echo 'Skipped: node is missing'; exit 77; }
                          exec node tests/browser/form.js"
           WORKING_DIRECTORY ${PROJECT_SOURCE_DIR})
  set_tests_properties(browser_form PROPERTIES TIMEOUT 300 SKIP_RETURN_CODE 77
                       ENVIRONMENT PRERUN=$<TARGET_FILE:prerun>)
endif()
