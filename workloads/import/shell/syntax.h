/* Bash's grammar. Words stay as they were written: expand.c interprets them each time they run. */
#pragma once

#include "base/text.h"

enum { MAX_SHELL_NESTING = 100 };

typedef enum {
    NODE_SIMPLE,     /* words */
    NODE_LIST,       /* parts, one after another */
    NODE_PIPELINE,   /* parts */
    NODE_AND,        /* two parts */
    NODE_OR,         /* two parts */
    NODE_NOT,        /* one part */
    NODE_SUBSHELL,   /* one part */
    NODE_IF,         /* a condition and a body for each branch, then perhaps a last body */
    NODE_MATCH,      /* the condition of a case: its subject, then its patterns */
    NODE_WHILE,      /* a condition, a body, and perhaps a step after each round */
    NODE_FOR,        /* the variable and its words; one part */
    NODE_FUNCTION,   /* its name; one part */
    NODE_ARITHMETIC, /* one word */
    NODE_TEST,       /* the words between [[ and ]] */
} NodeKind;

typedef enum {
    REDIRECT_READ,
    REDIRECT_WRITE,
    REDIRECT_APPEND,
    REDIRECT_AWAY, /* standard output, to another descriptor */
    REDIRECT_STRING,
    REDIRECT_DOCUMENT,
    REDIRECT_OTHER, /* of a descriptor that is not followed */
} RedirectKind;

typedef struct {
    RedirectKind kind;
    const char *word; /* of a here-document, its end mark, and its body once that is read */
    bool is_literal, strips_tabs;
} Redirect;

typedef struct Node {
    NodeKind kind;
    int line;
    TextList words;
    LIST(struct Node *) parts;
    LIST(Redirect *) redirects;
} Node;

/* `Parser parser = parser_at(...)`. After a fault, `at` is at an empty text. */
typedef struct {
    Arena *arena;
    const char *at, *counted;
    int line, depth;
    LIST(Redirect *) documents; /* whose bodies start on the next line */
    const char *fault;
} Parser;

static inline Parser parser_at(Arena *arena, const char *text, int line) {
    return (Parser){.arena = arena, .at = text, .counted = text, .line = line};
}

/* parse.c. The commands up to the end of a line; NULL at the end of the text, or on a fault. */
Node *parser_next_line(Parser *parser);
/* Past the ")" that ends the commands at `at`. */
const char *commands_end(Parser *parser, const char *at);

/* words.c */
int parser_line(Parser *parser);
/* Keeps the first fault, and returns an empty text. */
const char *parser_fail(Parser *parser, const char *fault);
bool parser_descend(Parser *parser);
/* Past spaces, a comment and, if asked, line ends with their here-documents. */
void parser_skip(Parser *parser, bool lines_too);
/* NULL when an operator or the end comes next. */
const char *parser_word(Parser *parser);
/* Past one character, or the whole of the quotation or substitution that starts at `at`. */
const char *part_end(Parser *parser, const char *at, bool in_quotes);
/* Past the `close` that pairs with an `open` before `at`. */
const char *pair_end(Parser *parser, const char *at, char open, char close);
size_t identifier_length(const char *text);
/* Of the NAME=, NAME+= or NAME[KEY]= that starts a word; 0 when none does. */
size_t assignment_length(const char *word);
/* Of a blank for the reader to fill, such as <Specify path>; 0 when none starts here. */
size_t placeholder_length(const char *text);
