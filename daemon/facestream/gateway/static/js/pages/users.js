// The Users page: accounts and API tokens.

import { createTokenSection } from "../components/tokens.js";
import { createUserSection } from "../components/users.js";
import { createHeading, ICON_PATHS } from "../dom.js";

const createPage = (signal) => [createHeading("Users"), createUserSection(signal), createTokenSection(signal)];

export default { title: "Users", iconPath: ICON_PATHS.key, permission: "manage_access", createPage };
