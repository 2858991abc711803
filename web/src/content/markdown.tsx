import { Lexer, type MarkedToken, type Token, type Tokens } from "marked";
import { type ComponentChildren, h, type VNode } from "preact";
import { useMemo } from "preact/hooks";
import { LongText } from "./long-text.tsx";
import { Media, OutsideLink } from "./media.tsx";

// The lexer takes quadratic time on unpaired emphasis marks, so text that is over either of these
// limits is shown as plain text.
const MARKDOWN_CHARS = 20_000;
const EMPHASIS_MARKS = 1000;

/**
 * Draws Markdown's tokens as elements and text nodes, so a trace's text is never parsed as HTML.
 */
export function Markdown({ text }: { text: string }): VNode {
  return useMemo(() => {
    const blocks = blocksOf(text);
    return <div class={blocks ? "markdown" : "plain"}>{blocks ?? <LongText text={text} />}</div>;
  }, [text]);
}

function blocksOf(text: string): ComponentChildren {
  if (text.length > MARKDOWN_CHARS || text.split(/[*_~]/).length > EMPHASIS_MARKS) return undefined;
  try {
    return draw(Lexer.lex(text, { gfm: true, breaks: true }));
  } catch {
    // The text is nested deeply enough to overflow the stack, so it is shown as plain text.
    return undefined;
  }
}

function draw(tokens: Token[] = []): ComponentChildren {
  return (tokens as MarkedToken[]).map(drawToken);
}

function drawToken(token: MarkedToken): ComponentChildren {
  switch (token.type) {
    case "space":
      return null;
    case "br":
    case "hr":
      return h(token.type, null);
    case "strong":
    case "em":
    case "del":
    case "blockquote":
      return h(token.type, null, draw(token.tokens));
    case "paragraph":
      return <p>{draw(token.tokens)}</p>;
    case "heading":
      return h(token.depth <= 2 ? "h4" : "h5", null, draw(token.tokens));
    case "text":
      return token.tokens ? draw(token.tokens) : token.raw;
    case "escape":
      return token.text;
    case "codespan":
      return <code>{token.text}</code>;
    case "code":
      return <pre>{token.text}</pre>;
    case "link":
      return <OutsideLink href={token.href}>{draw(token.tokens)}</OutsideLink>;
    case "image":
      return <Media uri={token.href} />;
    case "list":
      return token.ordered ? (
        <ol start={Number(token.start)}>{draw(token.items)}</ol>
      ) : (
        <ul>{draw(token.items)}</ul>
      );
    case "list_item":
      return <li>{draw(token.tokens)}</li>;
    case "table":
      return drawTable(token);
    default:
      // HTML ends up here too. Prompts are full of tags, which must be seen as they were written.
      return <span class="plain">{token.raw}</span>;
  }
}

function drawTable({ header, rows }: Tokens.Table): VNode {
  const drawRow = (cells: Tokens.TableCell[]): VNode => (
    <tr>{cells.map((cell) => h(cell.header ? "th" : "td", null, draw(cell.tokens)))}</tr>
  );
  return (
    <table>
      <thead>{drawRow(header)}</thead>
      <tbody>{rows.map(drawRow)}</tbody>
    </table>
  );
}
