// The theme's menu is made of labels, which it presses on Enter but leaves out of the tab order.
const narrow = matchMedia("(max-width: 76.234375em)");
const menuButton = document.querySelector('.md-header__button[for="__drawer"]');
const menuLabels = document.querySelectorAll(
  ".md-nav--primary label.md-nav__link, .md-nav--primary .md-nav label.md-nav__title",
);

function setTabOrder() {
  for (const label of menuLabels) {
    const opensAList = label.parentElement.matches(".md-nav__item--nested:not(.md-nav__item--section)");
    label.tabIndex = narrow.matches || opensAList ? 0 : -1;
  }
}

Object.assign(menuButton, { tabIndex: 0, role: "button", ariaLabel: "Menu" });
narrow.addEventListener("change", setTabOrder);
setTabOrder();
