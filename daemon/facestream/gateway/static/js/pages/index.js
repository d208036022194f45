// The page registry. To add a page, write NAME.js in this directory and add NAME to `PAGE_NAMES`.
// The module's default export is {title, iconPath, permission, createPage(signal, urlParameters)}: `iconPath` is SVG path
// data on a 24×24 grid, a session without `permission` cannot open the page, `createPage` returns the page's elements,
// and `signal` aborts when the user leaves the page. With `keepsSessionActive`, the visible page prevents the idle timeout.

// In navigation order. The first is the default.
const PAGE_NAMES = ["live", "people", "history", "reports", "alerts", "rules", "cameras", "health", "users", "audit"];

export const PAGES = await Promise.all(PAGE_NAMES.map(async (name) => ({ name, ...(await import(`./${name}.js`)).default })));
