/* Commands, after "Shell Grammar" in bash's manual. */
#include <string.h>

#include "workloads/import/shell/syntax.h"

static Node *parse_list(Parser *parser);
static Node *parse_command(Parser *parser);

static Node *node_new(Parser *parser, NodeKind kind) {
    Node *node = ARENA_NEW(parser->arena, Node);
    *node = (Node){.kind = kind, .line = parser_line(parser)};
    return node;
}

static Node *with_part(Parser *parser, Node *node, Node *part) {
    *LIST_PUSH(parser->arena, &node->parts) = part;
    return node;
}

static Node *with_word(Parser *parser, Node *node, const char *word) {
    *LIST_PUSH(parser->arena, &node->words) = word;
    return node;
}

static bool take_sign(Parser *parser, const char *sign) {
    parser_skip(parser, false);
    bool found = text_starts_with(parser->at, sign);
    parser->at += found ? strlen(sign) : 0;
    return found;
}

static bool at_keyword(Parser *parser, const char *keyword) {
    parser_skip(parser, false);
    return text_starts_with(parser->at, keyword) &&
           strchr(" \t\n;&|()<>", parser->at[strlen(keyword)]);
}

static bool take_keyword(Parser *parser, const char *keyword) {
    return at_keyword(parser, keyword) && take_sign(parser, keyword);
}

static void expect(Parser *parser, const char *keyword) {
    parser_skip(parser, true);
    if (!(*keyword == ')' ? take_sign(parser, keyword) : take_keyword(parser, keyword)))
        parser_fail(parser, arena_printf(parser->arena, "\"%s\" is missing", keyword));
}

static const char *expect_word(Parser *parser) {
    const char *word = parser_word(parser);
    return word ? word : parser_fail(parser, "a word is missing");
}

static void await_document(Parser *parser, Redirect *document) {
    char *mark = arena_printf(parser->arena, "%s", document->word), *kept = mark;
    for (const char *c = document->word; *c; c++)
        if (!strchr("'\"\\", *c))
            *kept++ = *c;
    *kept = '\0';
    document->is_literal = strcmp(mark, document->word) != 0;
    document->word = mark;
    *LIST_PUSH(parser->arena, &parser->documents) = document;
}

static bool take_redirect(Parser *parser, Node *node) {
    static const struct {
        const char *sign;
        RedirectKind kind;
    } signs[] = {{"<<<", REDIRECT_STRING}, {"<<-", REDIRECT_DOCUMENT}, {"<<", REDIRECT_DOCUMENT},
                 {"&>>", REDIRECT_APPEND}, {"&>", REDIRECT_WRITE},     {">>", REDIRECT_APPEND},
                 {">&", REDIRECT_AWAY},    {">|", REDIRECT_WRITE},     {">", REDIRECT_WRITE},
                 {"<&", REDIRECT_OTHER},   {"<>", REDIRECT_OTHER},     {"<", REDIRECT_READ}};
    parser_skip(parser, false);
    const char *start = parser->at, *sign = start + strspn(start, "0123456789");
    if (!*sign || sign[1] == '(' || placeholder_length(sign))
        return false;
    for (size_t i = 0; i < COUNT_OF(signs); i++) {
        if (!text_starts_with(sign, signs[i].sign))
            continue;
        parser->at = sign + strlen(signs[i].sign);
        Redirect *redirect = ARENA_NEW(parser->arena, Redirect);
        *redirect = (Redirect){.kind = signs[i].kind,
                               .word = expect_word(parser),
                               .strips_tabs = text_starts_with(sign, "<<-")};
        if (redirect->kind == REDIRECT_DOCUMENT)
            await_document(parser, redirect);
        if (sign > start && (sign > start + 1 || *start > '1'))
            redirect->kind = REDIRECT_OTHER;
        *LIST_PUSH(parser->arena, &node->redirects) = redirect;
        return true;
    }
    return false;
}

static Node *parse_if(Parser *parser) {
    Node *node = node_new(parser, NODE_IF);
    do {
        with_part(parser, node, parse_list(parser));
        expect(parser, "then");
        with_part(parser, node, parse_list(parser));
    } while (take_keyword(parser, "elif"));
    if (take_keyword(parser, "else"))
        with_part(parser, node, parse_list(parser));
    expect(parser, "fi");
    return node;
}

/* As a chain of conditions. A body that ends in ;& goes on into the next. */
static Node *parse_case(Parser *parser) {
    Node *node = node_new(parser, NODE_IF), *falling = NULL;
    const char *subject = expect_word(parser);
    expect(parser, "in");
    for (parser_skip(parser, true); *parser->at && !at_keyword(parser, "esac");
         parser_skip(parser, true)) {
        Node *match = with_word(parser, node_new(parser, NODE_MATCH), subject);
        take_sign(parser, "(");
        do
            with_word(parser, match, expect_word(parser));
        while (take_sign(parser, "|"));
        expect(parser, ")");
        Node *body = parse_list(parser);
        with_part(parser, with_part(parser, node, match), body);
        if (falling)
            with_part(parser, falling, body);
        falling = take_sign(parser, ";&") ? body : NULL;
        if (take_sign(parser, ";;&"))
            parser_fail(parser, "\";;&\" is not read");
        take_sign(parser, ";;");
    }
    expect(parser, "esac");
    return node;
}

static Node *parse_body(Parser *parser) {
    take_sign(parser, ";");
    expect(parser, "do");
    Node *body = parse_list(parser);
    expect(parser, "done");
    return body;
}

static Node *parse_while(Parser *parser, bool negated) {
    Node *node = node_new(parser, NODE_WHILE), *condition = parse_list(parser);
    if (negated)
        condition = with_part(parser, node_new(parser, NODE_NOT), condition);
    with_part(parser, node, condition);
    return with_part(parser, node, parse_body(parser));
}

/* What stands between (( and )), once the first two are taken. */
static char *take_arithmetic(Parser *parser) {
    const char *start = parser->at;
    parser->at = pair_end(parser, start, '(', ')');
    if (*parser->at != ')')
        return arena_text(parser->arena, parser_fail(parser, "\"))\" is missing"), 0);
    return arena_text(parser->arena, start, (size_t)(parser->at++ - 1 - start));
}

static Node *arithmetic_node(Parser *parser, const char *text) {
    return with_word(parser, node_new(parser, NODE_ARITHMETIC),
                     text && text[strspn(text, " \t")] ? text : "1");
}

static Node *parse_counting(Parser *parser) {
    char *rest = take_arithmetic(parser);
    Node *list = node_new(parser, NODE_LIST), *loop = node_new(parser, NODE_WHILE);
    with_part(parser, list, arithmetic_node(parser, strsep(&rest, ";")));
    with_part(parser, loop, arithmetic_node(parser, strsep(&rest, ";")));
    with_part(parser, loop, parse_body(parser));
    with_part(parser, loop, arithmetic_node(parser, rest));
    return with_part(parser, list, loop);
}

static Node *parse_for(Parser *parser) {
    if (take_sign(parser, "(("))
        return parse_counting(parser);
    Node *node = node_new(parser, NODE_FOR);
    with_word(parser, node, expect_word(parser));
    parser_skip(parser, true);
    if (take_keyword(parser, "in"))
        for (const char *word; (word = parser_word(parser));)
            with_word(parser, node, word);
    else
        with_word(parser, node, "\"$@\"");
    return with_part(parser, node, parse_body(parser));
}

/* Brackets and bars are part of the word after =~. */
static const char *take_regex(Parser *parser) {
    parser_skip(parser, false);
    const char *start = parser->at, *at = start;
    while (!strchr(" \t\n", *at))
        at = *at == '(' ? pair_end(parser, at + 1, '(', ')') : part_end(parser, at, false);
    parser->at = at;
    return parser->fault ? "" : arena_text(parser->arena, start, (size_t)(at - start));
}

static const char *take_test_word(Parser *parser) {
    static const char *const signs[] = {"&&", "||", "(", ")", "<", ">"};
    for (size_t i = 0; i < COUNT_OF(signs); i++)
        if (take_sign(parser, signs[i]))
            return signs[i];
    const char *word = parser_word(parser);
    return word ? word : parser_fail(parser, "\"]]\" is missing");
}

static Node *parse_test(Parser *parser) {
    Node *node = node_new(parser, NODE_TEST);
    for (const char *word = ""; !parser->fault && !take_keyword(parser, "]]");
         parser_skip(parser, true)) {
        parser_skip(parser, true);
        word = strcmp(word, "=~") == 0 ? take_regex(parser) : take_test_word(parser);
        with_word(parser, node, word);
    }
    return node;
}

static Node *parse_function(Parser *parser, const char *name) {
    Node *node = with_word(parser, node_new(parser, NODE_FUNCTION), name);
    if (take_sign(parser, "("))
        expect(parser, ")");
    parser_skip(parser, true);
    return with_part(parser, node, parse_command(parser));
}

static Node *parse_simple(Parser *parser) {
    Node *node = node_new(parser, NODE_SIMPLE);
    for (;;) {
        if (take_redirect(parser, node))
            continue;
        const char *word = parser_word(parser);
        if (!word)
            break;
        with_word(parser, node, word);
    }
    if (node->words.count == 1 && *parser->at == '(')
        return parse_function(parser, node->words.items[0]);
    if (node->words.count + node->redirects.count == 0)
        parser_fail(parser, "a command is missing");
    return node;
}

static Node *parse_group(Parser *parser, NodeKind kind, const char *close) {
    Node *node = node_new(parser, kind);
    with_part(parser, node, parse_list(parser));
    expect(parser, close);
    return node;
}

static Node *parse_compound(Parser *parser) {
    if (take_keyword(parser, "if"))
        return parse_if(parser);
    if (take_keyword(parser, "case"))
        return parse_case(parser);
    if (take_keyword(parser, "for"))
        return parse_for(parser);
    if (take_keyword(parser, "while"))
        return parse_while(parser, false);
    if (take_keyword(parser, "until"))
        return parse_while(parser, true);
    if (take_keyword(parser, "function"))
        return parse_function(parser, expect_word(parser));
    if (take_keyword(parser, "[["))
        return parse_test(parser);
    if (take_keyword(parser, "{"))
        return parse_group(parser, NODE_LIST, "}");
    if (take_sign(parser, "(("))
        return arithmetic_node(parser, take_arithmetic(parser));
    if (take_sign(parser, "("))
        return parse_group(parser, NODE_SUBSHELL, ")");
    return parse_simple(parser);
}

static Node *parse_command(Parser *parser) {
    Node *node = parser_descend(parser) ? parse_compound(parser) : node_new(parser, NODE_LIST);
    parser->depth--;
    while (take_redirect(parser, node))
        continue;
    return node;
}

static bool take_pipe(Parser *parser) {
    parser_skip(parser, false);
    return !text_starts_with(parser->at, "||") &&
           (take_sign(parser, "|&") || take_sign(parser, "|"));
}

static Node *parse_pipeline(Parser *parser) {
    take_keyword(parser, "time");
    bool negated = take_keyword(parser, "!");
    Node *node = parse_command(parser);
    if (take_pipe(parser)) {
        node = with_part(parser, node_new(parser, NODE_PIPELINE), node);
        do {
            parser_skip(parser, true);
            with_part(parser, node, parse_command(parser));
        } while (take_pipe(parser));
    }
    return negated ? with_part(parser, node_new(parser, NODE_NOT), node) : node;
}

/* With the ; or & that ends it. */
static Node *parse_chain(Parser *parser) {
    Node *node = parse_pipeline(parser);
    for (bool both; (both = take_sign(parser, "&&")) || take_sign(parser, "||");) {
        node = with_part(parser, node_new(parser, both ? NODE_AND : NODE_OR), node);
        parser_skip(parser, true);
        with_part(parser, node, parse_pipeline(parser));
    }
    if (take_sign(parser, "&"))
        return with_part(parser, node_new(parser, NODE_SUBSHELL), node);
    if (parser->at[0] == ';' && parser->at[1] != ';' && parser->at[1] != '&')
        parser->at++;
    else if (*parser->at == '(')
        parser_fail(parser, "a \"(\" needs quotes");
    return node;
}

static bool at_list_end(Parser *parser) {
    static const char *const ends[] = {"then", "elif", "else", "fi", "do", "done", "esac", "}"};
    for (size_t i = 0; i < COUNT_OF(ends); i++)
        if (at_keyword(parser, ends[i]))
            return true;
    return strchr(");", *parser->at) != NULL;
}

static Node *parse_list(Parser *parser) {
    Node *list = node_new(parser, NODE_LIST);
    for (parser_skip(parser, true); !at_list_end(parser); parser_skip(parser, true))
        with_part(parser, list, parse_chain(parser));
    return list;
}

const char *commands_end(Parser *parser, const char *at) {
    Parser inner = parser_at(parser->arena, at, 0);
    inner.depth = parser->depth;
    parse_list(&inner);
    expect(&inner, ")");
    return inner.fault ? parser_fail(parser, inner.fault) : inner.at;
}

Node *parser_next_line(Parser *parser) {
    parser_skip(parser, true);
    if (!*parser->at)
        return NULL;
    Node *list = node_new(parser, NODE_LIST);
    for (; !strchr("\n", *parser->at); parser_skip(parser, false)) {
        if (at_list_end(parser))
            parser_fail(parser,
                        arena_printf(parser->arena, "\"%.*s\" closes nothing",
                                     (int)strspn(parser->at, "acdefhilnost});"), parser->at));
        else
            with_part(parser, list, parse_chain(parser));
    }
    parser_skip(parser, true);
    return parser->fault ? NULL : list;
}
