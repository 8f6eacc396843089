/* What a terminal or a web page adds to a tool's output. Lines keep their numbers. */
#pragma once

/* Removes colour codes, which a paste may keep without their escape character. */
void paste_strip_colours(char *text);

/* Blanks Markdown's ``` lines, and a shell's prompts, coloured or not, with their commands. */
void paste_blank_frame(char *text);

/* Blanks those lines, and those that start with # or //. Only for text that holds JSON objects;
 * any other is left as it is. */
void paste_blank_around_json(char *text);
