#include "cli/web/question/parts.h"

static bool is_chosen(const Question *question, const Upload *file) {
    FOR_EACH_FIELD (field, question->form)
        if (field->takes == file->role &&
            question_file(question, question_value(question, field)) == file)
            return true;
    return false;
}

bool file_is_given_to(const Question *question, const Upload *file, int machine) {
    FOR_EACH_FIELD (field, question->form)
        if (field->takes == file->role && field->machine == machine &&
            question_file(question, *question_slot(question, field)) == file)
            return true;
    return false;
}

/* The server of the other views is machine 1. */
static bool is_of_a_rival(const Question *question, const Upload *file) {
    for (int machine = 2; machine <= MOST_MACHINES; machine++)
        if (file_is_given_to(question, file, machine))
            return !file_is_given_to(question, file, 1);
    return false;
}

/* The one that was given to machine 1, or else the last. */
static const Upload *calibration_in_use(const Question *question) {
    const Upload *last = NULL;
    for (size_t i = 0; i < question->files.count; i++) {
        const Upload *file = question->files.items[i];
        if (file->role != ROLE_CALIBRATION || is_of_a_rival(question, file))
            continue;
        if (file_is_given_to(question, file, 1))
            return file;
        last = file;
    }
    return last;
}

const char *file_unused_for(const Question *question, const Upload *file) {
    if (file->task != ANY_TASK && file->task != question->task)
        return file->task == TASK_TRAINING ? "it is for training" : "it is for inference";
    switch (file->role) {
    case ROLE_JOB:
        return question_job_file(question) == file ? NULL : "another job is chosen";
    case ROLE_TRACE:
        return question_is_of_trace(question) ? NULL
               : question->view == VIEW_SIZE
                   ? "a recording cannot be laid out anew, so only the other two views take it"
                   : "another job is chosen";
    case ROLE_CALIBRATION:
    case ROLE_BENCHMARK:
        if (question->view == VIEW_COMPARE)
            return is_chosen(question, file) ? NULL
                                             : "choose it under the machine that it tells of";
        if (is_of_a_rival(question, file))
            return "it is given to another machine of the comparison";
        return file->role == ROLE_BENCHMARK || calibration_in_use(question) == file
                   ? NULL
                   : "another calibration replaces it";
    case ROLE_MEASURED:
        return question->view == VIEW_SCALE || question_job_file(question) == file
                   ? NULL
                   : "measured runs pin the band of the scaling view";
    default:
        if (file->role == ROLE_MODEL && question_is_of_trace(question))
            return "the trace has its own model";
        return is_chosen(question, file) ? NULL : "it is not chosen in its list";
    }
}
