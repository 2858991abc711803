import { type ComponentChildren, createContext, type VNode } from "preact";
import { useContext, useEffect } from "preact/hooks";
import { send } from "../api/http.ts";
import type { TraceInfo } from "../api/traces.ts";
import { useLoad } from "../hooks/use-load.ts";
import { mediaSourceOf } from "./media-source.ts";

/**
 * The trace that is being shown. Attachments are loaded only from its folder, so a span's content
 * cannot make the viewer load another trace's files.
 */
export const OwnerContext = createContext<Pick<TraceInfo, "id" | "experiment"> | undefined>(
  undefined,
);

export function Media({ uri }: { uri: string }): VNode {
  const source = mediaSourceOf(uri);
  if (source?.kind === "inline") return <Player uri={source.uri} type={source.type} />;
  if (source?.kind === "attachment") return <Attachment id={source.id} type={source.type} />;
  return (
    <span class="remote">
      Not loaded: <OutsideLink href={uri}>{uri.slice(0, 200)}</OutsideLink>
    </span>
  );
}

/** A link out of a trace's content. Only web and mail addresses can be followed. */
export function OutsideLink(props: { href: string; children: ComponentChildren }): VNode {
  const { href, children } = props;
  if (!/^(?:https?:\/\/|mailto:)/i.test(href)) return <span>{children}</span>;
  return (
    <a href={href} title={href} target="_blank" rel="noopener noreferrer">
      {children}
    </a>
  );
}

function Attachment({ id, type }: { id: string; type: string }): VNode {
  const owner = useContext(OwnerContext);
  const folder = owner && `${owner.experiment}/traces/${owner.id}/artifacts/attachments`;
  const { value: uri, error } = useLoad(`${folder}/${id}/${type}`, async (signal) => {
    if (folder === undefined) throw new Error("Open its trace to see it.");
    const response = await send(`/api/2.0/mlflow-artifacts/artifacts/${folder}/${id}`, { signal });
    return URL.createObjectURL(new Blob([await response.arrayBuffer()], { type }));
  });
  useEffect(() => () => uri && URL.revokeObjectURL(uri), [uri]);
  if (uri !== undefined) return <Player uri={uri} type={type} name={id} />;
  return <span class="remote">Attachment: {error?.message ?? "loading…"}</span>;
}

function Player({ uri, type, name = "file" }: { uri: string; type: string; name?: string }): VNode {
  if (type.startsWith("image/")) return <img class="media" src={uri} alt="From the trace" />;
  // biome-ignore lint/a11y/useMediaCaption: a trace's audio comes without captions
  if (type.startsWith("audio/")) return <audio class="media" src={uri} controls />;
  return (
    <a class="button" href={uri} download={`${name}.bin`}>
      Download file
    </a>
  );
}
