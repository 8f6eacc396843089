#include "analysis/measurements/nccl/words.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

/* mpirun --tag-output puts "[1,0]<stdout>:" before each write, and a row takes several. */
static void blank_tags(char *line) {
    for (char *tag = line; (tag = strstr(tag, "]<std")); tag++) {
        char *start = tag;
        while (start > line && *start != '[' && *start != ' ' && start[-1] != ']')
            start--;
        if (*start == '[' && strnlen(tag, 10) == 10 && tag[8] == '>' && tag[9] == ':')
            memset(start, ' ', (size_t)(tag + 10 - start));
    }
}

Words words_of_line(char *line) {
    blank_tags(line);
    Words words = {0};
    char *rest = NULL;
    for (char *word = strtok_r(line, " \t|", &rest); word && words.count < MAX_WORDS;
         word = strtok_r(NULL, " \t|", &rest)) {
        char *label_end = words.count == 0 ? strstr(word, "]:") : NULL; /* torchrun's */
        word = label_end ? label_end + 2 : word;
        if (*word)
            words.items[words.count++] = word;
    }
    return words;
}

int words_find(const Words *words, int start, const char *word) {
    for (int i = start; i < words->count; i++)
        if (strcasecmp(words->items[i], word) == 0)
            return i;
    return -1;
}

double words_number(const Words *words, int index) {
    if (index < 0 || index >= words->count)
        return NAN;
    char *comma = strchr(words->items[index], ','), *end;
    if (comma)
        *comma = '.';
    double value = strtod(words->items[index], &end);
    return *end || !isfinite(value) ? NAN : value;
}
