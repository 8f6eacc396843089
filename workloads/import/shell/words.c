/* Where a word ends, with all that is quoted or nested in it. */
#include <ctype.h>
#include <string.h>

#include "workloads/import/shell/syntax.h"

int parser_line(Parser *parser) {
    for (; !parser->fault && parser->counted < parser->at; parser->counted++)
        parser->line += *parser->counted == '\n';
    return parser->line;
}

const char *parser_fail(Parser *parser, const char *fault) {
    parser_line(parser);
    if (!parser->fault)
        parser->fault = fault;
    return parser->at = "";
}

bool parser_descend(Parser *parser) {
    if (++parser->depth > MAX_SHELL_NESTING)
        parser_fail(parser, "the nesting is past the limit of 100 levels");
    return !parser->fault;
}

size_t identifier_length(const char *text) {
    size_t length = 0;
    while (isalnum((unsigned char)text[length]) || text[length] == '_')
        length++;
    return isdigit((unsigned char)*text) ? 0 : length;
}

size_t assignment_length(const char *word) {
    const char *at = word + identifier_length(word);
    if (at == word)
        return 0;
    if (*at == '[') {
        at += strcspn(at, "]\n;");
        at += *at == ']';
    }
    at += *at == '+';
    return *at == '=' ? (size_t)(at + 1 - word) : 0;
}

/* Redirections, as in `sort <in >out` and `wc <in 2>out`, have a space before their second sign. */
size_t placeholder_length(const char *text) {
    enum { LONGEST = 120 };
    if (text[0] != '<' || !(isalpha((unsigned char)text[1]) || text[1] == '/'))
        return 0;
    size_t length = 2;
    while (length < LONGEST && !strchr("<>\n|&;$\"", text[length]))
        length++;
    bool redirects = text[length - 1] == ' ' ||
                     (isdigit((unsigned char)text[length - 1]) && text[length - 2] == ' ');
    return text[length] == '>' && !redirects ? length + 1 : 0;
}

static const char *escaped_end(Parser *parser, const char *at, char close) {
    for (; *at != close; at += 1 + (at[0] == '\\' && at[1]))
        if (!*at)
            return parser_fail(parser, "a quotation is never closed");
    return at + 1;
}

const char *pair_end(Parser *parser, const char *at, char open, char close) {
    int level = parser_descend(parser);
    while (level > 0 && *at) {
        level += *at == close ? -1 : *at == open;
        at = part_end(parser, at, close == '"');
    }
    parser->depth--;
    if (level > 0 || parser->fault)
        return parser_fail(parser, close == '"' ? "a quotation is never closed"
                                                : "a bracket is never closed");
    return at;
}

const char *part_end(Parser *parser, const char *at, bool in_quotes) {
    if (at[0] == '\\')
        return at + 1 + (at[1] != '\0');
    if (at[0] == '`')
        return escaped_end(parser, at + 1, '`');
    if (at[0] == '$' && at[1] == '{')
        return pair_end(parser, at + 2, '\0', '}');
    if (at[0] == '$' && at[1] == '[')
        return pair_end(parser, at + 2, '[', ']');
    if (at[0] == '$' && at[1] == '(')
        return at[2] == '(' ? pair_end(parser, at + 2, '(', ')') : commands_end(parser, at + 2);
    if (in_quotes)
        return at + 1;
    if (at[0] == '$' && at[1] == '\'')
        return escaped_end(parser, at + 2, '\'');
    if (at[0] == '"')
        return pair_end(parser, at + 1, '"', '"');
    if (at[0] != '\'')
        return at + 1;
    const char *close = strchr(at + 1, '\'');
    return close ? close + 1 : parser_fail(parser, "a quotation is never closed");
}

static void read_document(Parser *parser, Redirect *document) {
    Text body = {.arena = parser->arena};
    size_t mark_length = strlen(document->word);
    while (*parser->at) {
        const char *line = parser->at + (document->strips_tabs ? strspn(parser->at, "\t") : 0);
        size_t length = strcspn(line, "\n");
        parser->at = line + length + (line[length] == '\n');
        if (length == mark_length && memcmp(line, document->word, length) == 0)
            break;
        text_add_bytes(&body, line, (size_t)(parser->at - line));
    }
    document->word = text_chars(&body);
}

void parser_skip(Parser *parser, bool lines_too) {
    for (;;) {
        const char *at = parser->at;
        if (*at == ' ' || *at == '\t') {
            parser->at++;
        } else if (at[0] == '\\' && (at[1] == '\n' || !at[1])) {
            parser->at += 1 + (at[1] == '\n');
        } else if (*at == '#') {
            parser->at += strcspn(at, "\n");
        } else if (*at == '\n' && lines_too) {
            parser->at++;
            for (size_t i = 0; i < parser->documents.count; i++)
                read_document(parser, parser->documents.items[i]);
            parser->documents.count = 0;
        } else {
            return;
        }
    }
}

static const char *array_end(Parser *parser, const char *at) {
    parser->at = at;
    if (parser_descend(parser))
        do
            parser_skip(parser, true);
        while (parser_word(parser));
    parser->depth--;
    return *parser->at == ')' ? parser->at + 1 : parser_fail(parser, "an array lacks its \")\"");
}

const char *parser_word(Parser *parser) {
    parser_skip(parser, false);
    const char *start = parser->at, *at = start, *value = start + assignment_length(start);
    while (*at && !parser->fault) {
        if (placeholder_length(at))
            at += placeholder_length(at);
        else if (*at == '(' && at > start && at == value)
            at = array_end(parser, at + 1);
        else if (*at == '(' && at > start && strchr("@!+*?", at[-1]))
            at = pair_end(parser, at + 1, '(', ')');
        else if (strchr("<>", *at) && at[1] == '(')
            at = commands_end(parser, at + 2);
        else if (strchr(" \t\n;&|<>()", *at))
            break;
        else
            at = part_end(parser, at, false);
    }
    if (parser->fault || at == start)
        return NULL;
    parser->at = at;
    return arena_text(parser->arena, start, (size_t)(at - start));
}
