import { router } from "./context.ts";

export const pageRoutes = router();

pageRoutes.get("/", (c) => c.env.ASSETS.fetch(c.req.raw));
pageRoutes.get("/assets/*", (c) => c.env.ASSETS.fetch(c.req.raw));
